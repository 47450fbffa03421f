"""Fails an allocation, open, read or write of a capture; then another, and so on.

No run may crash, hang, leave anything behind, or call a wrong total complete.
"""

import json
import os
import re
import signal

import pytest

import faults
from harness import need_tool, wait_until
from harness.events import COLLECTORS, write_events

BLOCKS, BLOCK_BYTES, LEVEL, SLEEPS = 300, 4099, 42, 20
WRITE = "syscalls/sys_enter_write"
PATIENCE_S = 30

pytestmark = [
    pytest.mark.time_limit(180 if faults.EXTENT == "share" else 0),
    pytest.mark.skipif("thread" in os.environ.get("GAVIAL_SANITIZE", ""),
                       reason="optional: TSan's allocator cannot be wrapped"),
]


class Writer:
    """A dd with a name of its own, and a counter of each kind for what it does."""

    def __init__(self, trial):
        name = self.name = f"dd{trial.new_port()[0]}"
        (trial.folder / name).symlink_to(need_tool("dd"))
        (trial.folder / "level").write_text(f"{LEVEL}\n")
        self.command = [f"./{name}", "if=/dev/zero", "of=/dev/null", f"bs={BLOCK_BYTES}",
                        f"count={BLOCKS}", "status=none"]
        own = f'comm == "{name}"'
        events = [
            dict(counter="ftrace_bytes", tracepoint=WRITE, filter=own, arg="count"),
            dict(counter="ftrace_by_fd", tracepoint=WRITE, filter=own, group_by="fd"),
            dict(counter="ftrace_time", tracepoint=WRITE, filter=own, span_match="thread",
                 span_end="syscalls/sys_exit_write", span_end_filter=own),
            dict(counter="ftrace_priority", enable="sched/sched_process_exit",
                 regex=f"^sched_process_exit: comm={name} .* prio=([0-9]+)"),
            {"counter": "filesystem_level", "path": trial.folder / "level", "class": "absolute",
             "per_cpu": None, "proc": None},
        ]
        self.definitions = ["-E", write_events(trial.folder / "events.xml", *events)]
        self.counters = ["-C", ",".join([*(e["counter"] for e in events), "Linux_meminfo_memfree"])]

    @staticmethod
    def check(counters):
        assert counters["ftrace_bytes"]["total"] == BLOCKS * BLOCK_BYTES
        series = {name: counter["series"] for name, counter in counters.items()}
        assert [(s["group"], s["total"]) for s in series["ftrace_by_fd"]] == [("1", BLOCKS)]
        assert series["ftrace_time"][0]["durations"]["count"] == BLOCKS
        assert counters["ftrace_priority"]["total"] == 120 + os.nice(0)
        assert [(s["min"], s["max"]) for s in series["filesystem_level"]] == [(LEVEL, LEVEL)]
        assert series["Linux_meminfo_memfree"][0]["min"] > 0


def assert_no_crash(process):
    status = process.wait(PATIENCE_S)
    if status not in (0, 1) or "killed by signal" in process.stderr:
        raise AssertionError(f"it crashed: {process}")
    if status:
        assert process.stderr or "INCOMPLETE" in process.stdout, f"{process} failed without a word"


def judge(trial, check):
    """What an undisturbed report makes of the folder."""
    if not (trial.folder / "run.apc").exists():
        assert any(process.returncode for process in trial.processes), trial.processes
        return "refused"
    processes = list(trial.processes)
    report = trial.run(trial.programs["gavial"], "report", "--json", "run.apc", status=None)
    if report.returncode:
        assert any(process.returncode for process in processes), trial.processes
        return "refused"
    if not report.json()["verdict"]["complete"]:
        return "incomplete"
    try:
        check(report.json()["counters"])
    except (AssertionError, LookupError, TypeError) as wrong:
        raise AssertionError(f"complete, but {wrong!r}\n{processes}") from None
    return "exact"


def capture(trial, flags, command, check):
    assert_no_crash(trial.start_faulty("gatord", "-o", "run.apc", "-r", "none", "-x", "yes", *flags,
                                       "-A", *command))
    return judge(trial, check)


def application(collector, *more):
    def scenario(trial):
        writer = Writer(trial)
        flags = [*COLLECTORS[collector], "-S", "no", "--scheduler-trace", "no", *writer.definitions,
                 *writer.counters, *more]
        return capture(trial, flags, writer.command, writer.check)
    return scenario


def forwarded_text(trial):
    """The one source that reads the kernel's own text."""
    def check(counters):
        assert counters["ftrace_priority"]["total"] == 120 + os.nice(0)

    writer = Writer(trial)
    event = dict(counter="ftrace_priority", enable="sched/sched_process_exit",
                 regex=f"^sched_process_exit: comm={writer.name} .* prio=([0-9]+)")
    flags = [*COLLECTORS["text"], "--forward-raw", "-S", "yes", "--scheduler-trace", "no", "-E",
             write_events(trial.folder / "events.xml", event), "-C", event["counter"]]
    return capture(trial, flags, writer.command, check)


def kernel_sums(trial):
    """The whole machine, with scheduler data. Its other tasks switch too, hence only a bound."""
    def check(counters):
        assert counters["ftrace_switches"]["total"] >= SLEEPS

    event = dict(counter="ftrace_switches", tracepoint="sched/sched_switch", proc="no")
    flags = ["-S", "yes", "-E", write_events(trial.folder / "events.xml", event), "-C",
             event["counter"]]
    command = [trial.programs["load"], "idle", "--sleep-us", 500, f"{trial.cpus[0]}:{SLEEPS}"]
    return capture(trial, flags, command, check)


def function(trial):
    def check(counters):
        assert counters["ftrace_calls"]["total"] == SLEEPS

    load = trial.folder / "load"
    load.write_bytes(trial.programs["load"].read_bytes())
    load.chmod(0o755)
    event = dict(counter="ftrace_calls", function=f"{load}:load_recurse")
    flags = ["-S", "no", "--scheduler-trace", "no", "-E",
             write_events(trial.folder / "events.xml", event), "-C", event["counter"]]
    command = [load, "recurse", "--depth", 1, f"{trial.cpus[0]}:{SLEEPS}"]
    return capture(trial, flags, command, check)


def recording(writer, *flags):
    return ["record", "-o", "run.apc", "--scheduler-trace", "no", *writer.counters, *flags, "--",
            *writer.command]


def served(trial):
    writer, (port, _) = Writer(trial), trial.new_port()
    daemon = trial.start_faulty("gatord", "-p", port, "--bind", "127.0.0.1", "-c", "stored.xml",
                                *writer.definitions)
    wait_until(lambda: daemon.returncode is not None or
               f":{port:04X} " in trial.read("/proc/net/tcp"), lambda: f"{daemon}", PATIENCE_S)
    assert_no_crash(trial.start(trial.programs["gavial"],
                                *recording(writer, "--target", f"127.0.0.1:{port}")))
    daemon.send_signal(signal.SIGTERM)
    if daemon.wait(PATIENCE_S) != 9:  # the capture was still handing back what it had held
        assert_no_crash(daemon)
    return judge(trial, writer.check)


def record(trial):
    writer = Writer(trial)
    process = trial.start_faulty("gavial", *recording(writer, *writer.definitions))
    assert_no_crash(process)
    outcome = judge(trial, writer.check)
    assert outcome == "exact" or "Complete" not in process.stdout, process
    return outcome


def report(folder, expected, *flags):
    def scenario(trial):
        process = trial.start_faulty("gavial", "report", *flags, folder)
        assert_no_crash(process)
        if process.stdout == expected:
            return "exact"
        if process.returncode:
            assert not re.search('^Complete|"complete": true', process.stdout, re.M), process
            return "refused"
        assert re.search('^INCOMPLETE|"complete": false', process.stdout, re.M), process
        return "incomplete"
    return scenario


@pytest.fixture(scope="module")
def covered():
    """The backtraces that an earlier scenario has had: most of a start-up is common to all."""
    return set()


@pytest.fixture
def sweep(local, covered, tmp_path, request):
    def run(scenario, seconds):
        outcomes, failures, calls = faults.sweep(scenario, tmp_path, seconds, covered)
        stacks = {call.stack for call in calls}
        print(f"\n{request.node.name}: {len(calls)} calls, {len(stacks)} backtraces,",
              f"{len(stacks - covered)} of them new: {json.dumps(outcomes)}")
        if faults.EXTENT != "all":
            covered.update(stacks)
        assert not failures, f"{len(failures)} wrong runs, such as:\n" + "\n\n".join(failures[:5])
        assert outcomes["refused"] + outcomes["incomplete"] + outcomes["exact"], "no fault struck"
    return run


# The first scenario gets the start-up that all have in common, so it is the quickest to tear down.
CAPTURES = {"text": forwarded_text, "pages": application("pages"), "perf": application("perf"),
            "bpf": kernel_sums, "function": function, "served": served, "record": record}


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture(sweep, name):
    sweep(CAPTURES[name], seconds=4)


@pytest.mark.parametrize("form", ["text", "json", "raw"])
def test_a_report(sweep, gavial, tmp_path, form):
    """These are cheap enough to finish. The report of a raw capture runs the engine too."""
    made = faults.Trial(tmp_path / "made")
    assert application("pages", *["--forward-raw"] * (form == "raw"))(made) == "exact"
    folder, flags = made.folder / "run.apc", ["--json"] * (form == "json")
    sweep(report(folder, gavial.run("report", *flags, folder).stdout, *flags), seconds=120)
