"""Holds the switch samples that gatord builds against those that perf writes."""

import re
import statistics

from harness import raw
from perf_checks import KEY_CLOCK, KEY_SWITCHES

SLEEPING, STOPPED, DEAD, ZOMBIE = 0x1, 0x4, 0x10, 0x20
GONE = 2**32 - 1


def collector_of(process):
    """From the log of a gatord that was given -d."""
    return re.search(r"Scheduler data comes through (\w+)", process.stdout + process.stderr)[1]


def fields(capture, sample):
    layout = capture.formats["sched_switch"]
    values = {name: layout.read(sample.raw, name) for name in layout.fields
              if name not in ("common_flags", "common_preempt_count")}
    for name in "prev_comm", "next_comm":
        values[name] = values[name].to_bytes(16, "little").partition(b"\0")[0]
    # A zombie can be reaped between one collector's look at it and the next.
    if values["prev_state"] == ZOMBIE:
        values["prev_state"] = DEAD
    return values


def switches_of(capture, tids):
    """Each CPU's switches from or to these threads, as (sample, fields)."""
    every = ((s, fields(capture, s)) for s in capture.perf_samples(KEY_SWITCHES))
    return sorted((each for each in every if {each[1]["prev_pid"], each[1]["next_pid"]} & tids),
                  key=lambda each: each[0].cpu)


def assert_same_switches(built, perfs, tids, typical_skew_ns):
    """Both captures cover the whole lives of the threads. Returns the built switches' fields."""
    assert built.attrs[KEY_SWITCHES] == perfs.attrs[KEY_SWITCHES]
    ours, theirs = switches_of(built, tids), switches_of(perfs, tids)
    assert len(ours) == len(theirs)
    woken = 0
    for (a, a_fields), (b, b_fields) in zip(ours, theirs):
        # Another CPU may rename a stranger, or boost it, between the two looks.
        strangers = [side for side in ("prev", "next") if b_fields[f"{side}_pid"] not in tids]
        ignored = {f"{side}_{name}": 0 for side in strangers for name in ("comm", "prio", "state")}
        # Before Linux 5.18 each look reads the state anew, which a waker may have changed.
        states = {a_fields["prev_state"], b_fields["prev_state"]}
        if len(states) == 2 and 0 in states and "prev" not in strangers:
            woken, ignored["prev_state"] = woken + 1, 0
        assert a_fields | ignored == b_fields | ignored and woken <= len(ours) // 50
        assert (a.cpu, a.period, len(a.raw), list(a.reads)) == (b.cpu, b.period, len(b.raw),
                                                                list(b.reads))
        # perf has no ids for a thread that is all but gone.
        assert b.tid in (a.tid, GONE) and (b.pid in (a.pid, GONE) or "prev" in strangers)
    skews = [abs(a.time - b.time) for (a, _), (b, _) in zip(ours, theirs)]
    assert statistics.median(skews) < typical_skew_ns
    return [each for _, each in ours]


def assert_groups_run_forward(capture):
    """On each CPU, switches and PC samples are in time order, and no count of theirs goes back."""
    last = {}
    for sample in capture.perf_samples():
        before = last.get(sample.cpu)
        if before:
            assert all(sample.reads[key] >= count for key, count in before.reads.items())
            assert (sample.reads[KEY_SWITCHES] - before.reads[KEY_SWITCHES]
                    == (sample.key == KEY_SWITCHES))
            assert sample.time >= before.time - 50_000 * (sample.key == KEY_CLOCK)
        last[sample.cpu] = sample
    assert last and not list(capture.perf_records(raw.RECORD_LOST))
