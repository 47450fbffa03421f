"""A user without root gets what perf_event_paranoid allows, and is told what the rest needs."""

import pytest

from harness import raw
from harness.events import CALLS, CALLS_EVENT, HITS, HITS_EVENT, SUM, write_events
from harness.programs import Totals
from harness.tracing import TRACEFS
from perf_checks import KEY_CLOCK, KEY_SWITCHES

USER = 1000
FAULTS = "PERF_COUNT_SW_PAGE_FAULTS"


@pytest.fixture
def paranoid(guest, tmp_path):
    tmp_path.chmod(0o777)
    return lambda level: guest.set("/proc/sys/kernel/perf_event_paranoid", level)


@pytest.fixture
def readable_tracefs(guest):
    guest.undo.append(f"mount -o remount,mode=700,gid=0 {TRACEFS}")
    guest.sh(f"mount -o remount,mode=750,gid={USER} {TRACEFS}")


def refusal(gatord, tmp_path, *args):
    return gatord.run("-o", tmp_path / "refused.apc", *args, user=USER, status=1).stderr


def needs(level):
    return f"perf_event_paranoid at {level} or lower"


def test_level_3_leaves_polled_counters(gatord, paranoid, tmp_path):
    paranoid(3)
    assert needs(2) in refusal(gatord, tmp_path, "-C", FAULTS, "-A", "true")
    capture = gatord.capture("-C", "Linux_meminfo_memfree", "-A", "true", user=USER)
    assert capture.values("Linux_meminfo_memfree") and not capture.attrs
    assert needs(2) in capture.process.stderr


@pytest.mark.parametrize("level", [2, 1])
def test_levels_2_and_1_profile_ones_own_programs(gatord, load, cpus, paranoid, tmp_path, level):
    paranoid(level)
    capture = gatord.capture("-C", FAULTS, "-k", "no", "-A", *load.argv("spin", {cpus[0]: 100}),
                             user=USER)
    assert capture.total(FAULTS) > 0
    assert Totals(capture.process.stdout).tids <= {s.tid for s in capture.perf_samples(KEY_CLOCK)}
    assert (needs(1) in capture.process.stderr) == (level == 2)
    assert needs(0) in refusal(gatord, tmp_path, "-S", "yes", "-t", 1, "-C", FAULTS)


def test_another_users_process_is_refused(gatord, paranoid, tmp_path):
    paranoid(1)
    assert "another user" in refusal(gatord, tmp_path, "-r", "none", "-t", 1, "-i", 1)


def test_level_0_watches_the_machine_without_tracefs(gatord, paranoid):
    paranoid(0)
    capture = gatord.capture("-S", "yes", "-r", "none", "-C", FAULTS, "-x", "yes",
                             "-A", "sleep", "0.1", user=USER)
    assert capture.total(FAULTS) > 0
    assert list(capture.perf_records(raw.RECORD_SWITCH_CPU_WIDE))
    assert needs(-1) in capture.process.stderr


def test_level_minus_1_gives_everything_once_tracefs_is_readable(
        gatord, load, load_events, cpus, paranoid, readable_tracefs):
    paranoid(-1)
    capture = gatord.capture("-E", load_events, "-C", SUM, "-S", "yes", "-r", "none", "-x", "yes",
                             "-A", *load.argv("signal", {cpus[0]: 2000}), user=USER)
    assert capture.per_cpu(SUM) == Totals(capture.process.stdout).sum_per_cpu
    assert capture.perf_samples(KEY_SWITCHES)


def test_an_unreadable_tracefs_is_named(gatord, load_events, paranoid, tmp_path):
    paranoid(-1)
    assert TRACEFS in refusal(gatord, tmp_path, "-E", load_events, "-C", SUM, "-A", "true")


@pytest.mark.needs("arm64")
def test_tracepoints_at_the_levels_between(gatord, load, load_events, cpus, paranoid,
                                           readable_tracefs, tmp_path):
    events = write_events(tmp_path / "hits.xml", HITS_EVENT,
                          CALLS_EVENT | {"tracepoint": "syscalls/sys_enter_fadvise64_64"})

    def total(counter, kind):
        return gatord.capture("-E", events, "-C", counter, "-r", "none",
                              "-A", *load.argv(kind, {cpus[0]: 500}), user=USER).total(counter)

    paranoid(2)
    assert total(CALLS, "fadvise") == 500
    assert needs(1) in refusal(gatord, tmp_path, "-E", events, "-C", HITS, "-A", "true")
    paranoid(1)
    assert total(HITS, "signal") == 500
    assert needs(-1) in refusal(gatord, tmp_path, "-E", load_events, "-C", SUM, "-A", "true")


def test_rings_shrink_to_fit_the_locked_memory(guest, gatord, paranoid, tmp_path):
    paranoid(2)
    folder = tmp_path / "small.apc"
    process = guest.run("sh", "-c", 'ulimit -l 0; exec "$@"', "sh", gatord.path, "-o", folder,
                        "-r", "none", "-Z", 1024, "-A", "true", user=USER)
    page_kb = int(guest.sh("grep -m1 KernelPageSize /proc/self/smaps").split()[1])
    assert f"hold 512 KiB a CPU, not {1024 * page_kb}" in process.stderr
