"""--protocol 23: Arm's published profile, with counters and no perf data."""

from harness.events import SUM, SUM_EVENT, write_events
from harness.wire import Frame, Reader

PUBLISHED_FRAMES = {Frame.SUMMARY, Frame.NAME, Frame.BLOCK_COUNTER, Frame.ACTIVITY}


def read_names(capture):
    """Cookie -> executable, thread -> name, and thread -> (cookie, pid)."""
    cookies, names, links = {}, {}, {}
    for kind, frame in capture.frames:
        reader = Reader(frame)
        reader.packed()
        if kind == Frame.NAME:
            reader.packed()
            while reader:
                table = cookies if reader.packed() == 1 else names
                number = [reader.packed() for _ in range(1 if table is cookies else 2)][-1]
                table[number] = reader.string()
        while kind == Frame.ACTIVITY and reader:
            code, _, cookie, pid, tid = (reader.packed() for _ in range(5))
            assert code == 1 and (cookie == -1 or cookie in cookies)
            links[tid] = cookie, pid
    return cookies, names, links


def test_counters_and_the_names_of_their_threads(gatord, load, load_events, cpus):
    early = load.hold("signal", {cpus[1]: 100}, "--early", "--main")
    client = gatord.serve("--protocol", 23, "-E", load_events).connect()
    assert client.greeting == "GATOR 23\n"
    client.start([SUM, "Linux_sched_switch"], sample_rate="normal", call_stack_unwinding="yes")
    before, after = early.go(), load.fire("signal", {cpus[0]: 200}, "--name", "latecomer")
    capture = client.stop()

    assert set(capture.frame_counts()) == PUBLISHED_FRAMES
    assert capture.frames[0][0] == Frame.SUMMARY and len(capture.summary.clocks) == 3
    assert not [name for name in capture.summary.attributes if name.startswith("perf.")]
    assert capture.per_thread(SUM) == before.sum_per_thread | after.sum_per_thread
    assert capture.total("Linux_sched_switch") > 0
    cookies, names, links = read_names(capture)
    assert [names[tid] for tid in (*before.tids, *after.tids)] == ["load", "latecomer"]
    assert links[early.pid][1] == early.pid and cookies[links[early.pid][0]] == "load"
    assert after.tids <= links.keys()


def test_threads_are_not_named_when_no_counter_needs_it(gatord, load, cpus, tmp_path):
    events = write_events(tmp_path / "events.xml", SUM_EVENT | {"proc": "no"})
    with gatord.recording("--protocol", 23, "-E", events, "-C", SUM) as recording:
        totals = load.fire("signal", {cpus[0]: 200})
    assert recording.capture.per_cpu(SUM) == totals.sum_per_cpu
    assert set(recording.capture.frame_counts()) == {Frame.SUMMARY, Frame.BLOCK_COUNTER}
