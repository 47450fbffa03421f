"""What the kernel keeps from a collector is got in another way, or named in the verdict."""

import os
import platform
import shutil
import struct
import sys

import pytest

from harness import need_tool, wait_until
from harness.capture import Capture
from harness.events import CALLS, COLLECTORS, OFFSETS_EVENT, write_events
from harness.tracing import TRACEFS
from perf_checks import stalled

NOBODY = 65534
QUIET = ["-r", "none", "--scheduler-trace", "no"]


@pytest.fixture
def outcome(gavial):
    """A folder's total of one counter, and the details of its problems by kind."""
    def read(folder, counter):
        report = gavial.run("report", "--json", folder).json()
        problems = {p["kind"]: " ".join(p["details"]) for p in report["verdict"]["problems"]}
        assert report["verdict"]["complete"] == (not problems)
        return report["counters"][counter]["total"], problems

    return read


@pytest.fixture(params=[0o4755, 0o2755], ids=["user", "group"])
def set_id_load(request, load, cpus, tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("this test needs a temporary folder that allows set-user-ID programs")
    tmp_path.chmod(0o755)
    copy = shutil.copy(load.path, tmp_path / "raised")
    os.chown(copy, NOBODY, NOBODY)
    os.chmod(copy, request.param)
    return [str(copy), *load.argv("fadvise", {cpus[0]: 1000})[1:]]


def test_a_set_id_program_is_named_by_perf_and_counted_by_ftrace(gatord, outcome, load_events,
                                                                 set_id_load):
    def run(counter, *flags):
        capture = gatord.capture(*QUIET, "-E", load_events, "-C", counter, *flags,
                                 "-A", "sh", "-c", '"$@"; true', "sh", *set_id_load)
        return outcome(capture.folder, counter)

    for counter in CALLS, "PERF_COUNT_SW_PAGE_FAULTS":
        assert "stopped following raised" in run(counter, "--collector", "perf")[1]["hidden"]
    assert run(CALLS, "--collector", "ftrace") == run(CALLS) == (1000, {})


def test_a_set_id_command_is_named(gavial, set_id_load):
    process = gavial.run("stat", "--strict", "-e", "syscalls:sys_enter_fadvise64",
                         "--collector", "perf", "--", *set_id_load, status=None)
    assert process.returncode and "stopped following raised" in process.stdout + process.stderr


def test_ordinary_programs_raise_no_alarm(gatord, outcome, load_events):
    """Short lives that move between CPUs, and an exec() by a second thread."""
    script = ("import os, threading, time\n"
              "for _ in range(300): os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)\n"
              "threading.Thread(target=os.execv, args=('/bin/true', ['true'])).start()\n"
              "time.sleep(60)")
    capture = gatord.capture("-r", "none", "-E", load_events, "-C", CALLS, "--collector", "perf",
                             "-A", sys.executable, "-c", script)
    assert outcome(capture.folder, CALLS) == (0, {})


@pytest.fixture
def i386_program(load, tmp_path):
    """It reads one byte of its input and exits. The load's lock keeps it from other tests."""
    if platform.machine() != "x86_64":
        pytest.skip("optional: the armhf guest tests this for Arm")
    code = bytes.fromhex("b803000000 31db 89e1 ba01000000 cd80 b801000000 cd80")
    base, headers = 0x8048000, 52 + 32
    size = headers + len(code)
    path = tmp_path / "narrow"
    path.write_bytes(
        struct.pack("<16sHHIIIIIHHHHHH", b"\x7fELF\1\1\1", 2, 3, 1, base + headers, 52, 0, 0, 52,
                    32, 1, 0, 0, 0)
        + struct.pack("<8I", 1, 0, base, base, size, size, 5, 4096) + code)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("flags", [[], ["--collector", "ftrace"], ["-S", "yes", "-x", "yes"]])
def test_a_32_bit_program_is_named(gatord, outcome, load_events, i386_program, flags):
    capture = gatord.capture(*QUIET, "-E", load_events, "-C", CALLS, *flags, "-A", i386_program)
    assert "narrow is a 32-bit program" in outcome(capture.folder, CALLS)[1]["hidden"]


def test_a_32_bit_program_whose_start_was_lost_leaves_the_result_incomplete(
        gatord, local, outcome, load_events, i386_program, cpus):
    """Each rename is a record of 40 bytes in the ring that watches exec()."""
    script = ("import os, sys\n"
              f"os.sched_setaffinity(0, [{cpus[0]}])\n"
              "name = os.open('/proc/self/comm', os.O_WRONLY)\n"
              "for _ in range(30_000): os.write(name, b'fifteen letters')\n"
              "os.dup2(os.open(os.devnull, os.O_RDONLY), 0)\n"
              "os.execv(sys.argv[1], ['narrow'])")
    with gatord.recording(*QUIET, "-E", load_events, "-C", CALLS) as recording:
        with stalled(local, recording.process):
            local.run(sys.executable, "-Sc", script, i386_program, status=None)
    assert "records of exec() were lost" in outcome(recording.folder, CALLS)[1]["hidden"]


def test_a_32_bit_call_is_not_taken_for_the_64_bit_one_of_its_number(gatord, i386_program,
                                                                     tmp_path):
    events = write_events(tmp_path / "e.xml",
                          dict(counter="ftrace_close", tracepoint="syscalls/sys_enter_close"),
                          dict(counter="ftrace_raw", tracepoint="raw_syscalls/sys_enter", arg="id"))
    capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_close,ftrace_raw", "-A",
                             i386_program)
    assert (capture.total("ftrace_close"), capture.total("ftrace_raw")) == (0, 3 + 1)


def test_a_32_bit_program_that_already_runs_is_named_to_calls_alone(gatord, local, outcome,
                                                                    i386_program, tmp_path):
    events = write_events(tmp_path / "e.xml",
                          dict(counter="ftrace_named", tracepoint="syscalls/sys_enter_read"),
                          dict(counter="ftrace_raw", tracepoint="raw_syscalls/sys_enter"))
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        pid = local.start(i386_program, stdin=stdin).pid
        for counter, hidden in ("ftrace_named", True), ("ftrace_raw", False):
            capture = gatord.capture(*QUIET, "-E", events, "-C", counter, "-t", 0.1, "-i", pid)
            assert ("narrow" in outcome(capture.folder, counter)[1].get("hidden", "")) == hidden


GETSID = "syscalls/sys_enter_getsid"
ASK_1000_TIMES = [sys.executable, "-Sc", "import os\nfor _ in range(1000): os.getsid(0)"]


@pytest.fixture
def veto(local, load):
    def start():
        process = local.start(local.programs["veto"],
                              local.read(f"{TRACEFS}/events/{GETSID}/id").strip())
        process.wait_for("^ready")
        return process

    return start


def test_a_bpf_program_is_passed_by_or_named(gatord, outcome, veto, tmp_path):
    events = write_events(tmp_path / "e.xml", dict(counter="ftrace_x", tracepoint=GETSID))
    flags = [*QUIET, "-E", events, "-C", "ftrace_x"]
    veto()
    for resolution in "1ms", "0":  # summed in the kernel, and through ftrace
        capture = gatord.capture(*flags, "--resolution", resolution, "-A", *ASK_1000_TIMES)
        assert outcome(capture.folder, "ftrace_x") == (1000, {})
    total, problems = outcome(
        gatord.capture(*flags, "--collector", "perf", "-A", *ASK_1000_TIMES).folder, "ftrace_x")
    assert total == 0 and "BPF program" in problems["hidden"]


def test_a_bpf_program_that_comes_and_goes_is_named(gatord, outcome, veto, tmp_path):
    events = write_events(tmp_path / "e.xml", dict(counter="ftrace_x", tracepoint=GETSID))
    with gatord.recording(*QUIET, "-E", events, "-C", "ftrace_x", "--collector", "perf") as made:
        program = veto()
        made.process.wait_for("BPF program")
        program.stop()
    assert "BPF program" in outcome(made.folder, "ftrace_x")[1]["hidden"]


def test_an_applications_exit_is_counted_or_named(gavial):
    """The one signal that `true` sends is the one to its parent."""
    def run(collector):
        result = gavial.run("stat", "--json", "-e", "signal:signal_generate",
                            "--collector", collector, "--", "true").json()
        return result["stat"]["events"][0]["count"], "in its exit" in str(result["verdict"])

    assert run("ftrace") == (1, False)
    assert run("perf")[1]


@pytest.mark.parametrize("whole_machine", ["yes", "no"])
def test_an_application_has_too_few_switches_to_time_a_cpu(gatord, outcome, tmp_path,
                                                           whole_machine):
    events = write_events(tmp_path / "e.xml", dict(
        counter="ftrace_x", tracepoint="sched/sched_switch", span_end="sched/sched_switch",
        span_match="cpu", span_repeat="last"))
    capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x", "-S", whole_machine,
                             "-x", "yes", "-A", "sleep", "0.01")
    assert list(outcome(capture.folder, "ftrace_x")[1]) == ["hidden"] * (whole_machine == "no")


def test_an_instance_that_someone_switched_off_is_named(gatord, outcome, tracing, load_events):
    with gatord.recording(*QUIET, "-E", load_events, "-C", CALLS, "--collector", "ftrace") as made:
        for name in tracing.instances():
            with open(f"{TRACEFS}/instances/{name}/tracing_on", "w") as switch:
                switch.write("0")
    assert "tracing_on" in outcome(made.folder, CALLS)[1]["hidden"]


@pytest.mark.parametrize("flags", [*COLLECTORS.values(), [*COLLECTORS["pages"], "-Z", 4]])
def test_a_record_as_large_as_a_page_is_counted_or_named(gatord, outcome, tmp_path, flags):
    """Not every kernel lets pages grow. The exec() that starts the command counts too."""
    events = write_events(tmp_path / "e.xml",
                          dict(counter="ftrace_x", tracepoint="sched/sched_process_exec",
                               regex="^sched_process_exec: "))
    longest = "/" * (4095 - len("bin/true")) + "bin/true"
    capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x", *flags,
                             "-A", "sh", "-c", f"{longest}; {longest}; :")
    total, problems = outcome(capture.folder, "ftrace_x")
    if problems:
        assert total == 1 and "very long path" in problems["hidden"] and "perf" not in flags
        assert "2 events were hidden" in capture.process.stderr
    else:
        assert total == 3


def test_capabilities_are_rights_enough(local, gatord, load, load_events, cpus, tmp_path):
    tmp_path.chmod(0o777)
    rights = "+perfmon,+dac_read_search"
    local.run(need_tool("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
              f"--inh-caps={rights}", f"--ambient-caps={rights}", "env", gatord.path, *QUIET,
              "-E", load_events, "-C", CALLS, "-S", "yes", "-x", "yes", "-o", "x.apc",
              "-A", *load.argv("fadvise", {cpus[0]: 1000}))
    assert Capture.read(tmp_path / "x.apc").total(CALLS) == 1000


def test_a_writable_tracefs_is_preferred(local, gatord, load, load_events, cpus, tmp_path):
    (tmp_path / "second").mkdir()
    local.run(need_tool("unshare"), "--mount", "sh", "-ec",
              f'mount -o remount,bind,ro {TRACEFS}; mount -t tracefs nodev second; "$@"', "sh",
              gatord.path, *QUIET, "-E", load_events, "-C", CALLS, "--collector", "ftrace",
              "-o", "x.apc", "-A", *load.argv("fadvise", {cpus[0]: 1000}))
    assert Capture.read(tmp_path / "x.apc").total(CALLS) == 1000


def test_many_filters_need_few_instances(gatord, load, cpus, tracing, tmp_path):
    entries = [OFFSETS_EVENT | dict(counter=f"ftrace_{n}", filter=f"offset == {n}")
               for n in range(1, 201)]
    with gatord.recording(*QUIET, "-E", write_events(tmp_path / "e.xml", *entries),
                          "-C", ",".join(entry["counter"] for entry in entries)) as made:
        assert len(tracing.instances()) <= 4
        load.fire("fadvise", {cpus[0]: 3000})
    assert [made.capture.total(f"ftrace_{n}") for n in range(1, 201)] == list(range(3, 601, 3))


def test_many_tracepoints_are_released_by_a_process_that_then_ends(local, gatord, tmp_path):
    names = sorted(n for n in os.listdir(f"{TRACEFS}/events/syscalls") if "exit_" in n)[:12]
    events = write_events(tmp_path / "e.xml", *(
        dict(counter=f"ftrace_{name}", tracepoint=f"syscalls/{name}") for name in names))
    process = gatord.capture(*QUIET, "-E", events, "-C", ",".join(f"ftrace_{n}" for n in names),
                             "--collector", "perf", "-A", "true").process
    assert "releasing 12 tracepoints, one at a time, in the background" in process.stderr
    wait_until(lambda: not local.run("pgrep", "-r", "D,R,S", "-g", process.pid,
                                     status=None).stdout, "the end of the releasing process")


@pytest.mark.parametrize("command, event, cure", [
    ("stat", "ftrace:bprint", "gavial list"), ("profile", "ftrace:print", "tracing_mark_write")])
def test_a_tracers_own_record_is_refused_with_the_way_that_works(gavial, command, event, cure):
    assert cure in gavial.run(command, "-e", event, "--", "true", status=1).stderr


@pytest.mark.parametrize("efficient", ["yes", "no"])
def test_a_large_record_that_is_forwarded_raw_is_named(gatord, outcome, tmp_path, efficient):
    events = write_events(tmp_path / "e.xml",
                          dict(counter="ftrace_x", enable="sched/sched_process_exec",
                               regex="^sched_process_exec: "))
    longest = "/" * (4095 - len("bin/true")) + "bin/true"
    capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x", "--forward-raw", "-f",
                             efficient, "-A", "sh", "-c", f"{longest}; :")
    total, problems = outcome(capture.folder, "ftrace_x")
    assert (total, list(problems)) in [(2, []), (1, ["hidden"])]


def test_a_large_record_of_a_users_probe_is_named(gatord, local, outcome, tmp_path):
    """perf cannot watch a uprobe that ftrace uses, so there is only a note."""
    if platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("this test needs x86-64 or arm64")
    (tmp_path / "p.c").write_text("""
        char text[4060];
        __attribute__((noipa)) void say(char *s) {}
        int main(void) { say(text); __builtin_memset(text, 'a', 4059); say(text); }
    """)
    symbols = local.sh(f"{need_tool('gcc')} -pie -fPIE -o p p.c; {need_tool('objdump')} -dF p",
                       cwd=tmp_path)
    offset = symbols.partition("<say> (File Offset: ")[2].partition(")")[0]
    probe = f"test{os.getpid()}/say"
    argument = "%di" if platform.machine() == "x86_64" else "%x0"
    events = write_events(tmp_path / "e.xml", dict(counter="ftrace_x", tracepoint=probe))

    local.sh(f"echo 'p:{probe} {tmp_path}/p:{offset} name=+0({argument}):string' "
             f">> {TRACEFS}/uprobe_events")
    try:
        capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x", *COLLECTORS["pages"],
                                 "-Z", 4, "-A", tmp_path / "p")
    finally:
        local.sh(f"echo '-:{probe}' >> {TRACEFS}/uprobe_events")
    total, problems = outcome(capture.folder, "ftrace_x")
    assert total == 2 or problems or "ftrace_x leaves out any record" in capture.process.stderr


def test_a_regex_for_several_events_is_refused(gatord, tmp_path):
    several = ["^sched_process_(exec|exit): ", "^sched_process_exec: |^sched_process_exit: ",
               r"^sys_(read|write)\(", "(sched_switch|sched_wakeup): ",
               "^tracing_mark_write: a|sched_switch: "]
    markers = ["^tracing_mark_write: (sched_switch|sched_wakeup)", "frame_(begin|end)", "a|b",
               r"B\|sched_switch", "^.*draw [(|]sched_switch"]
    events = write_events(tmp_path / "e.xml", *(dict(counter=f"ftrace_r{i}", regex=regex)
                                                for i, regex in enumerate(several + markers)))
    lines = gatord.run("-E", events, "--check", status=1).stdout.splitlines()
    assert several == [regex for i, regex in enumerate(several + markers) if any(
        f"ftrace_r{i}" in line and "one counter for each" in line for line in lines)]


def test_a_files_fraction_and_a_regex_that_misses_are_named(gatord, gavial, tmp_path):
    (tmp_path / "f").write_text("load 1.75\nfree 0900\n")
    regexes = {"cut": "load ([0-9.]+)", "line": "^free ([0-9]+)$", "typo": "fre ([0-9]+)"}
    events = write_events(tmp_path / "e.xml", *(
        {"counter": f"filesystem_{name}", "path": tmp_path / "f", "regex": regex, "proc": "no",
         "class": "absolute"} for name, regex in regexes.items()))
    capture = gatord.capture(*QUIET, "-E", events, "-C",
                             ",".join(f"filesystem_{name}" for name in regexes), "-A", "true")
    assert {value.value for value in capture.values("filesystem_line")} == {900}
    verdict = gavial.run("report", "--json", capture.folder).json()["verdict"]
    assert "filesystem_cut" in str(verdict["problems"]) and "filesystem_line" not in str(verdict)
    assert "filesystem_typo" in str(verdict["remarks"])


def test_a_negative_multiplier_keeps_min_below_max(gatord, gavial, tmp_path):
    events = write_events(tmp_path / "e.xml", {
        "counter": "ftrace_x", "tracepoint": "syscalls/sys_enter_write", "arg": "count",
        "class": "absolute", "multiplier": "-2"})
    capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x",
                             "-A", "sh", "-c", "printf a; printf abcdefg")
    report = gavial.run("report", capture.folder).stdout
    row = report.partition("MEAN")[2].partition("ftrace_x")[2].split()
    assert (float(row[1]), float(row[3])) == (-14, -2)


def test_groups_of_strings_that_the_kernel_cut_get_a_note(gatord, gavial, tmp_path):
    with open(f"{TRACEFS}/events/syscalls/sys_enter_openat/format") as file:
        if "__filename_val" not in file.read():
            return  # this kernel records no strings
    events = write_events(tmp_path / "e.xml", dict(
        counter="ftrace_x", tracepoint="syscalls/sys_enter_openat", group_by="__filename_val"))
    for collector in "ftrace", "perf":
        capture = gatord.capture(*QUIET, "-E", events, "-C", "ftrace_x", "--collector", collector,
                                 "-A", "cat", "/" * 200 + "dev/null")
        assert "the kernel cut the texts" in gavial.run("report", capture.folder).stdout
