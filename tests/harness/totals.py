"""Checks of exact totals that run both on this machine and in every guest."""

from .events import COLLECTORS


def capture_load(gatord, mode, flags, counters, fire):
    """Calls `fire` during a "live" or a "local" capture. Returns its result and the capture."""
    if mode == "local":
        with gatord.recording(*flags, "-C", ",".join(counters)) as recording:
            result = fire()
        return result, recording.capture
    daemon = gatord.serve(*flags)
    client = daemon.connect()
    client.start(counters)
    result, capture = fire(), client.stop()
    daemon.stop()
    return result, capture


def collector_flags(collector, events_path):
    return [*COLLECTORS[collector], "-E", events_path]


def assert_sums(capture, name, totals):
    assert capture.per_cpu(name) == totals.sum_per_cpu
    assert capture.per_thread(name) == totals.sum_per_thread
    assert capture.lost == 0


def assert_hits(capture, name, totals):
    """Other programs hit the tracepoint too, so this looks only at the load's threads."""
    assert capture.per_thread(name, only=totals.tids) == totals.count_per_thread
    assert ({(value.tid, value.cpu) for value in capture.values(name) if value.tid in totals.tids}
            == {(worker.tid, worker.cpu) for worker in totals.workers})
