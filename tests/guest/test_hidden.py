"""What the kernel hides, where to show it takes another kernel, Arm, or a machine-wide switch."""

import time

import pytest

from harness.events import CALLS, COLLECTORS, write_events

TOP = "/sys/kernel/tracing"
QUIET = ["-r", "none", "--scheduler-trace", "no"]


@pytest.fixture
def problems(gavial):
    def read(folder):
        verdict = gavial.run("report", "--json", folder).json()["verdict"]
        return {p["kind"]: " ".join(p["details"]) for p in verdict["problems"]}

    return read


@pytest.mark.needs("arm64", "64-bit programs")
@pytest.mark.parametrize("collector", COLLECTORS)
def test_a_command_is_counted_from_its_start_and_the_top_level_is_left_off(
        guest, gatord, load, cpus, tmp_path, collector):
    events = write_events(
        tmp_path / "e.xml",
        dict(counter="ftrace_execs", tracepoint="syscalls/sys_enter_execve", regex="^sys_execve"),
        dict(counter=CALLS, tracepoint="syscalls/sys_enter_fadvise64_64", regex="^sys_fadvise"))
    guest.set(f"{TOP}/tracing_on", 0)
    capture = gatord.capture(*QUIET, "-E", events, "-C", f"ftrace_execs,{CALLS}",
                             *COLLECTORS[collector], "-A", *load.argv("fadvise", {cpus[0]: 300}))
    assert (capture.total("ftrace_execs"), capture.total(CALLS)) == (0, 300)
    assert guest.read(f"{TOP}/tracing_on") == "0\n"


@pytest.mark.needs("arm64", "32-bit programs")
def test_a_32_bit_program_is_named(gatord, load, cpus, problems, tmp_path):
    events = write_events(tmp_path / "e.xml",
                          dict(counter=CALLS, tracepoint="syscalls/sys_enter_write"))
    capture = gatord.capture(*QUIET, "-E", events, "-C", CALLS,
                             "-A", *load.argv("signal", {cpus[0]: 1}))
    assert "load is a 32-bit program" in problems(capture.folder)["hidden"]


@pytest.mark.needs("pmu")
def test_an_event_that_the_pmu_lacks_is_named(gatord, load, cpus, problems):
    def run(event):
        return gatord.capture(*QUIET, "-C", f"{gatord.cluster()}_cnt0:{event}",
                              "-A", *load.argv("spin", {cpus[0]: 5}))

    assert "the PMU lacks event 0x17" in problems(run("0x17").folder)["hidden"]
    assert not problems(run("0x11").folder)
    unknown = run("0xc7")
    assert not problems(unknown.folder) and "cannot say whether" in unknown.process.stderr


@pytest.mark.needs("pmu")
def test_a_child_that_finds_the_pmu_full_is_named(guest, gatord, load, problems):
    """The command itself stays on a CPU whose counters it gets."""
    cycles = gatord.cluster() + "_ccnt"
    child = " ".join(load.argv("spin", {2: 100}))

    def run():
        made = guest.new_path("x.apc")
        guest.run("taskset", "-c", 0, gatord.path, "-o", made, *QUIET, "-C", cycles,
                  "-A", "sh", "-c", f"{child}; :")
        return problems(made)

    assert not run()
    guest.start(guest.programs["hog"], 2).wait_for("^ready")
    assert "on CPU 2: the PMU has no counter free" in run()["source_failed"]


@pytest.mark.needs("x86")
def test_a_function_tracer_that_is_switched_off_is_named(guest, gatord, problems, tmp_path):
    events = write_events(tmp_path / "e.xml", dict(counter=CALLS, function="vfs_fstat"))
    with gatord.recording(*QUIET, "-E", events, "-C", CALLS) as made:
        guest.set("/proc/sys/kernel/ftrace_enabled", 0)
    assert "ftrace_enabled=1" in problems(made.folder)["hidden"]


@pytest.mark.needs("test modules")
def test_a_call_of_a_kernel_functions_copy_is_reported(guest, gatord, problems, tmp_path):
    guest.insmod("recursion")
    events = write_events(tmp_path / "e.xml", dict(counter=CALLS, function="copied_step"))
    for size in 1, 2:
        with gatord.recording(*QUIET, "-E", events, "-C", CALLS) as made:
            guest.sh(f"for n in 1 {size}; do dd if=/sys/kernel/debug/recursion bs=$n; done")
        assert made.capture.total(CALLS) == 3 - size
        assert ("copied_step.constprop.0" in str(problems(made.folder))) == (size == 2)


@pytest.fixture
def markers(guest, gatord, tmp_path):
    """A live capture of ftrace/print, and a way to write markers."""
    guest.undo.append(f"echo local > {TOP}/trace_clock; echo > {TOP}/trace")
    events = write_events(tmp_path / "e.xml", dict(counter="ftrace_x", tracepoint="ftrace/print"))

    def write(count):
        guest.sh(f"for n in $(seq {count}); do echo $n > {TOP}/trace_marker; done")

    return lambda *flags: gatord.recording(*QUIET, "-E", events, "-C", "ftrace_x", *flags), write


@pytest.mark.parametrize("clock", ["local", "boot"])
def test_markers_are_stamped_when_they_were_written(guest, markers, problems, clock):
    recording, write = markers
    guest.write(f"{TOP}/trace_clock", clock)
    write(3)
    with recording("--resolution", 0) as made:
        guest.sh(f"for n in $(seq 12); do echo $n > {TOP}/trace_marker; usleep 37000; done")
    written = [float(line.split(": ")[0].split()[-1])
               for line in guest.read(f"{TOP}/trace").splitlines() if "mark_write" in line][3:]
    stamped = [value.time / 1e9 for value in made.capture.values("ftrace_x") if value.value]
    assert len(stamped) == len(written) == 12 and not problems(made.folder)
    errors = sorted(ours - theirs for ours, theirs in zip(stamped, written))
    assert errors[-3] - errors[2] < 0.02


def test_markers_count_once_while_the_top_level_overruns(guest, markers, problems):
    recording, write = markers
    guest.undo.append(f"echo 1408 > {TOP}/buffer_size_kb")
    guest.write(f"{TOP}/buffer_size_kb", 8)
    with recording() as made:
        write(2000)
    total = made.capture.total("ftrace_x")
    assert total == 2000 or (0 < total < 2000 and "overrun" in problems(made.folder)["hidden"])


def test_markers_count_once_while_they_are_being_read(guest, markers, problems):
    """The kernel gives a wrong stamp to what is written just as a reader reaches the end."""
    recording, _ = markers
    guest.write(f"{TOP}/buffer_size_kb", 1408)
    with recording() as made:
        guest.sh(f"n=0; while [ $n -lt 20000 ]; do echo $((n += 1)); done > {TOP}/trace_marker")
    assert made.capture.total("ftrace_x") == 20000 and not problems(made.folder)


def test_a_top_level_that_pauses_for_readers_is_read_at_the_end(guest, markers, problems):
    """A write fails while it is paused."""
    recording, write = markers
    guest.set(f"{TOP}/options/pause-on-trace", 1)
    write(5)
    with recording() as made:
        deadline, count = time.monotonic() + 1, 0
        while time.monotonic() < deadline:
            write(100)
            count += 100
    assert made.capture.total("ftrace_x") == count and not problems(made.folder)


def test_a_top_level_that_refuses_markers_is_named(guest, markers, problems):
    with markers[0]() as made:
        guest.set(f"{TOP}/tracing_on", 0)
    assert "write 1 to tracing_on" in problems(made.folder)["hidden"]


@pytest.mark.differs_with("growing trace pages")
@pytest.mark.parametrize("collector", ["pages", "text"])
def test_a_record_as_large_as_a_page(guest, gatord, problems, tmp_path, collector):
    events = write_events(tmp_path / "e.xml",
                          dict(counter="ftrace_x", tracepoint="sched/sched_process_exec",
                               regex="^sched_process_exec: "))
    longest = "/" * (4095 - len("usr/bin/load")) + "usr/bin/load"
    capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x", *COLLECTORS[collector],
                             "-A", "sh", "-c", f"{longest} idle; :")
    outcome = capture.total("ftrace_x"), list(problems(capture.folder))
    only_a_note = "leaves out any record" in capture.process.stderr  # before Linux 5.16
    assert outcome in [(2, []), (1, ["hidden"])] or only_a_note
