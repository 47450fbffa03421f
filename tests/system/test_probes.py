"""Probes on a program's functions leave it running, and count and time its calls exactly."""

import fcntl
import json
import os
import platform
import shutil

import pytest

from harness import awkward, need_tool
from harness.awkward import figures
from harness.events import write_events
from harness.tracing import TRACEFS

COLLECTORS = pytest.mark.parametrize("scope", [[], ["-a"]], ids=["perf", "ftrace"])

THROWS = """
#include <cstdio>
#include <unistd.h>
extern "C" __attribute__((noinline)) int parse(int n) { if (n % 2) throw n; return n; }
extern "C" __attribute__((noinline)) int guard(int n)
{
    try { return parse(n); } catch (int) { usleep(50000); return -1; }
}
int main() { for (volatile int i = 0; i < 10; i++) guard(i); std::puts("finished"); }
"""

WAYS_OUT = """
#include <stdio.h>
volatile int v;
static __attribute__((cold, noinline)) void rare(void) { v += 5; }
__attribute__((noinline)) int cases(int n)
{
    switch (n) {
    case 0: return v;
    case 1: rare(); return v + 1;
    case 2: return v * 3;
    case 3: rare(); rare(); return 7;
    case 4: return v - 2;
    default: __builtin_unreachable();
    }
}
int (*pointer)(int) = cases;
__attribute__((noinline)) int by_pointer(int n) { return pointer(n); }
__attribute__((noinline)) int by_name(int n) { return cases(n); }
int main(void)
{
    for (volatile int i = 0; i < 10; i++) v = by_pointer(i % 5) + by_name(i % 5);
    puts("finished");
}
"""

TIMES_OUT = """
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
sigjmp_buf landing;
volatile int flag;
void leave(int n) { siglongjmp(landing, 1); }
void await(volatile int *);
__asm__(".globl await; .type await,@function\\n"
        "await: cmpl $0, (%rdi); je await; ret; .size await,.-await");
int main(void)
{
    signal(SIGPROF, leave);
    for (volatile int i = 0; i < 60; i++) {
        flag = i % 2;
        if (sigsetjmp(landing, 1)) continue;
        setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = flag ? 0 : 1000 }, 0);
        await(&flag);
    }
    __builtin_puts("finished");
}
"""
X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="optional: needs x86-64")


@pytest.fixture
def program(local, tmp_path):
    """A copy, which nothing else on the machine runs."""
    return shutil.copy(local.programs["awkward"], tmp_path / "awkward")


def probe(gavial, *args):
    process = gavial.run("functions", "--json", "--strict", *args)
    assert "finished" in process.stderr, process
    return process.json()


def rows(report):
    return report["functions"]["rows"]


def build(local, folder, source, command="cc -O2"):
    compiler, *flags = command.split()
    (folder / "p.c").write_text(source)
    local.run(need_tool(compiler), *flags, "-o", "p", "p.c", cwd=folder)
    return folder / "p"


@COLLECTORS
def test_awkward_functions_are_timed(gavial, program, tracing, scope):
    before = tracing.snapshot()
    report = probe(gavial, *scope, *awkward.names(program), "--", program)
    awkward.check(report)
    assert "tail_pointer are counted, but have no times: it may leave" in json.dumps(report)
    assert tracing.snapshot() == before


def test_count_only_counts_every_call_that_begins(gavial, program):
    report = probe(gavial, "--count-only", *awkward.names(program), "--", program)
    assert [figures(row) for row in rows(report)] == [
        (count + unended, 0, 0) for count, _, unended in awkward.CALLS.values()]


def test_a_vector_instruction_is_not_left_to_the_kernel(gavial, local, program):
    if " avx " not in local.read("/proc/cpuinfo"):
        pytest.skip("optional: this CPU has no AVX")
    row, = rows(probe(gavial, f"{program}:vector_start", "--", program))
    assert figures(row) == (10, 10, 0)


@pytest.mark.parametrize("scope, timed", [([], 10), (["-a"], 0)], ids=["perf", "ftrace"])
def test_fibres_that_change_threads(gavial, program, scope, timed):
    report = probe(gavial, *scope, f"{program}:in_fibre", "--", program, "threads")
    assert figures(rows(report)[0]) == (10, timed, 2)
    assert ("--collector perf" in json.dumps(report)) == (not timed)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -rdynamic -s"])
def test_a_function_that_throws(gavial, local, tmp_path, flags):
    (tmp_path / "p.cc").write_text(THROWS)
    local.run(need_tool("c++"), *flags.split(), "-o", "p", "p.cc", cwd=tmp_path)
    path = tmp_path / "p"
    parse, guard = rows(probe(gavial, f"{path}:parse", f"{path}:guard", "--", path))
    assert figures(parse) == (5, 5, 5) and parse["min_ns"] < 49e6
    assert figures(guard) == (10, 10, 0) and guard["total_ns"] >= 5 * 49e6


@X86
@pytest.mark.parametrize("command", [
    "gcc -O2 -rdynamic -s", "gcc -O2 -mcmodel=large", "clang -O2 -mretpoline",
    "clang -O2 -fbasic-block-sections=all"])
def test_every_way_out_is_counted(gavial, local, tmp_path, command):
    path = build(local, tmp_path, WAYS_OUT, command)
    names = [f"{path}:{name}" for name in ("cases", "by_pointer", "by_name")]
    found = rows(probe(gavial, *names, "--", path))
    assert [row["count"] for row in found] == [20, 10, 10]
    assert found[0]["timed"] == 20 or command.startswith("gcc")


@X86
def test_a_signal_that_leaves_a_loop_merges_no_calls(gavial, local, tmp_path):
    path = build(local, tmp_path, TIMES_OUT)
    assert figures(rows(probe(gavial, f"{path}:await", "--", path))[0]) == (30, 30, 30)


@X86
def test_a_repeat_that_precedes_the_probe_leaves_no_times(gavial, local, tmp_path):
    path = build(local, tmp_path, """
        __attribute__((noipa)) void fill(char *to, long a, long b, long n)
        { __asm__ volatile("rep stosb" : "+D"(to), "+c"(n) :: "memory"); }
        int main(void) { char b[9]; fill(b, 0, 0, 9); __builtin_puts("finished"); }""", "gcc -O2")
    report = probe(gavial, f"{path}:fill", "--", path)
    assert figures(rows(report)[0])[:2] == (1, 0) and "begins with a rep" in json.dumps(report)


@pytest.mark.parametrize("command, status, text", [
    ("cp $0 $0.new; mv $0.new $0", 3, "was replaced"),
    ("cp $0 $0.new; cp $0.new $0", 3, "was overwritten"), ("chmod 700 $0; rm $0", 0, "no_size")])
def test_a_program_that_changes_is_reported(gavial, program, command, status, text):
    process = gavial.run("functions", "--strict", f"{program}:no_size", "--", "sh", "-c", command,
                         program, status=status)
    assert text in process.stdout + process.stderr


@pytest.mark.parametrize("attributes, records", [({}, 10), ({"measure": "time"}, 20)])
def test_only_calls_and_returns_are_logged(gavial, program, tmp_path, attributes, records):
    events = write_events(tmp_path / "e.xml", {
        "counter": "ftrace_x", "function": f"{program}:loops", "log": "fields", **attributes})
    gavial.run("record", "-E", events, "-C", "ftrace_x", "-o", tmp_path / "x.apc", "--", program)
    assert gavial.run("report", tmp_path / "x.apc").stdout.count("role=") == records


def test_notes_name_folded_functions_and_missing_symbols(gavial, local, tmp_path):
    source = """int one(void) { return 0; } int other(void) __attribute__((alias("one")));
                int main(void) { __builtin_puts("finished"); return other(); }"""
    for flags in "", "-rdynamic -s":
        path = build(local, tmp_path, source, f"cc {flags}")
        text = json.dumps(probe(gavial, f"{path}:one", "libc:free", "--", path))
        assert "one shares its code with other, whose" in text
        assert (text.count("shares its code"), text.count("is stripped")) == (1, bool(flags))


def test_goroutines_that_grow_their_stacks_and_panic(gavial, local, tmp_path):
    path, names = awkward.build_go(local, tmp_path)
    for scope in [], ["-a"]:
        awkward.check_go(probe(gavial, *scope, *names, "--", path))
    assert [row["count"] for row in rows(probe(gavial, "--count-only", *names, "--", path))] == [
        2000, 20, 20]


def test_a_function_that_the_loader_chooses(gavial, local, tmp_path):
    (tmp_path / "p.c").write_text(
        "#include <stdio.h>\n#include <string.h>\nint main(int c, char **v) {\n"
        "for (int i = 0; i < 500; i++) c += strcspn(v[0], \"ab\"); puts(\"finished\"); }\n")
    local.run(need_tool("cc"), "-fno-builtin", "-o", "p", "p.c", cwd=tmp_path)
    row, = rows(probe(gavial, "libc:strcspn", "--", tmp_path / "p"))
    assert row["count"] == 500


def test_what_cannot_be_probed_is_refused(gavial, program):
    process = gavial.run("functions", f"{program}:hopeless", "--", "true", status=1)
    assert "cannot probe the first instruction of hopeless" in process.stderr


def test_return_probes_say_that_a_loop_misleads_them(gavial, program):
    process = gavial.run("functions", "--strict", "--return-probes", f"{program}:loops",
                         "--", program, status=3)
    assert "jumps back to its first instruction" in process.stdout + process.stderr


def test_a_filter_chooses_calls_and_lets_their_returns_pass(gavial, program, tmp_path):
    events = write_events(
        tmp_path / "e.xml",
        {"counter": "ftrace_all", "function": f"{program}:loops", "measure": "time",
         "filter": "role == 1"},
        {"counter": "ftrace_none", "function": f"{program}:loops", "filter": "sp == 1"},
        {"counter": "ftrace_sum", "function": f"{program}:loops", "arg": "role"})
    gavial.run("record", "-E", events, "-C", "ftrace_all,ftrace_none,ftrace_sum",
               "-o", tmp_path / "x.apc", "--", program)
    counters = gavial.run("report", "--json", tmp_path / "x.apc").json()["counters"]
    assert counters["ftrace_all"]["series"][0]["durations"]["count"] == 10
    assert (counters["ftrace_none"]["total"], counters["ftrace_sum"]["total"]) == (0, 10)


@pytest.mark.parametrize("attribute, wrong, right", [
    ("arg", "nope", "common_pid"), ("group_by", "nope", "common_pid"),
    ("filter", "nope == 1", "common_pid == 1")])
def test_check_tries_the_fields_of_a_function(gatord, program, tracing, tmp_path, attribute, wrong,
                                              right):
    before = tracing.snapshot()
    for value, status in (wrong, 1), (right, 0):
        events = write_events(tmp_path / "e.xml", {
            "counter": "ftrace_x", "function": f"{program}:no_size", attribute: value})
        assert ("nope" in gatord.run("-E", events, "--check", status=status).stdout) == status
    assert tracing.snapshot() == before


def test_daemons_with_one_pid_keep_their_probes_apart(gavial, local, program):
    """Each is alone in a pid namespace, and so gets the same pid."""
    def start(name):
        process = local.start(need_tool("unshare"), "--pid", "--fork", "--mount-proc",
                              "--kill-child", gavial.path, "functions", "--json", "--count-only",
                              "-a", f"{program}:{name}", "--", "sh", "-c",
                              f"echo ready; until [ -e {program}.done ]; do sleep 0.1; done")
        process.wait_for("ready")
        return process

    processes = [start("no_size"), start("ping")]
    local.sh(f"{program} && touch {program}.done")
    assert [process.wait() for process in processes] == [0, 0]
    assert [rows(process.json())[0]["count"] for process in processes] == [10, 30]


def test_the_version_names_the_decoder(gatord):
    assert "+zydis" in gatord.run("--version").stdout


def test_a_sweep_spares_what_a_daemon_in_another_namespace_has_just_made(gatord):
    """Such a daemon's pid names no process here. Only its lock shows that it lives."""
    pid = 2 ** 22 + os.getpid()
    instance = f"{TRACEFS}/instances/gavial-{pid}-0"
    with open(f"{TRACEFS}/README") as shared_file:
        fcntl.lockf(shared_file, fcntl.LOCK_SH, 1, pid)
        os.mkdir(instance)
        gatord.run("--print", "counters")
        assert os.path.isdir(instance)
    gatord.run("--print", "counters")
    assert not os.path.isdir(instance)
