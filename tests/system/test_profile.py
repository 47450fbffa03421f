"""gavial profile on PC samples and sleeps, and where it finds names."""

import http.server
import json
import math
import os
import re
import shutil
import signal
import sys
import threading

import pytest

from harness import BUILD, need_tool, wait_until
from harness.wire import Attrs, Frame
from made_capture import MS, SECOND, cstrings, packed
from made_scheduler import MadeScheduler

PHASED = BUILD / "tests" / "phased"


def profile(gavial, *args, **options):
    return gavial.run("profile", "--json", *args, **options).json()["profile"]["events"][0]


def by_symbol(event, member="hits"):
    return {row["symbol"]: row[member] for row in event["rows"]}


def took_ns(output):
    return [int(number) for number in re.findall(r"took (\d+)", output)]


def test_default_capture_gives_a_known_programs_shares_sleep_and_phases(gavial, tmp_path):
    folder = tmp_path / "run.apc"
    took = took_ns(gavial.run("record", "-Y", "yes", "-o", folder,
                              "--", PHASED, 1500, 500, 1000).stdout)

    event = profile(gavial, "--comm", "phased", folder)
    assert [row["symbol"] for row in event["rows"][:2]] == ["hot", "warm"]
    shares = by_symbol(event, "percent_with_callees")
    assert shares["hot"] == pytest.approx(75, abs=5) and shares["warm"] == pytest.approx(25, abs=5)
    assert shares["main"] > 95 and sum(by_symbol(event).values()) <= event["hits"]
    assert event["hits"] * event["period_ns"] == pytest.approx(2e9, rel=0.2)
    assert event["hits_cut_short"] < event["hits"] / 20

    sleep, = [row for row in profile(gavial, "--off-cpu", "--comm", "phased", folder)["rows"]
              if "nanosleep" in row["stack"]]
    assert re.search(r";main;rest;.*nanosleep.*schedule_\[k\]$", sleep["stack"])
    assert 0.9e9 < sleep["blocked_ns"] <= took[2]
    assert (sleep["hits"], sleep["state"]) == (1, "sleeping")

    phases = gavial.run("report", "--json", folder).json()["phases"]
    assert {phase["name"]: (phase["count"], phase["total_ns"]) for phase in phases} == {
        name: (1, ns) for name, ns in zip(["first", "second", "third"], took)}
    second = by_symbol(profile(gavial, "--phase", "second", "--comm", "phased", folder),
                       "percent_with_callees")
    assert second["warm"] > 95 and "hot" not in second


def test_live_run_and_its_saved_capture_agree_in_every_form(gavial, tmp_path):
    folder = tmp_path / "2024.apc"
    live = gavial.run("profile", "--json", "-o", folder, 0.05, "--", PHASED, 150, 50, 50)
    intervals = [json.loads(line) for line in live.stdout.splitlines()]
    saved = profile(gavial, folder.name, cwd=tmp_path)
    counts = [interval["profile"]["events"][0]["hits"] for interval in intervals]
    assert sum(counts) == saved["hits"] > 100
    busiest = intervals[counts.index(max(counts))]
    assert max(counts) == profile(gavial, "--from", f"{busiest['from_ns']}ns",
                                  "--to", f"{busiest['to_ns']}ns", folder)["hits"]

    lines = gavial.run("profile", "--folded", folder).stdout.splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == saved["hits"]
    assert re.fullmatch(r"phased;.*main;hot \d+", lines[0])
    assert re.search(r"Share +Samples +With callees.*\n *[\d.]+% +\d+ +[\d.]+% .*\[\.\] hot\n",
                     gavial.run("profile", folder).stdout)
    ordered = profile(gavial, "--callees", folder)["rows"]
    assert ordered[0]["hits_with_callees"] > by_symbol(saved, "hits_with_callees")["hot"]

    process = gavial.run("profile", "--off-cpu", "--json", folder)
    row, *_ = process.json()["profile"]["events"][0]["rows"]
    assert row["blocked_ns"] > 40e6 and row["tid"] and row["stack"] is None
    assert "-Y yes" in process.stderr


def test_live_off_cpu_asks_for_the_stacks(gavial):
    text = gavial.run("profile", "--off-cpu", "--folded", "--", PHASED, 0, 0, 100).stdout
    assert int(re.search(r"^phased;.*main;rest;.*nanosleep.* (\d+)$", text, re.M)[1]) > 90_000


def test_capture_without_samples_names_the_flag(gavial, tmp_path):
    gavial.run("record", "-C", "Linux_net_rx", "--scheduler-trace", "no", "-o", tmp_path / "a.apc",
               "--", "true")
    for part in [], ["--comm", "true"]:
        assert "-r normal" in gavial.run("profile", *part, tmp_path / "a.apc", status=1).stderr
    assert "--scheduler-trace yes" in gavial.run("profile", "--off-cpu", tmp_path / "a.apc",
                                                 status=1).stderr


USER = 2**64 - 512


def made_program(*names):
    """Each name is a process, from id 10 up, with code from 0x1000 to 0x10000000."""
    made = MadeScheduler()
    for pid, name in enumerate(names, 10):
        made.exists(pid, name)
        made.frames.append(packed(Frame.PERF_ATTRS, 0, Attrs.MAPS, pid, pid)
                           + cstrings(f"1000-10000000 r-xp 0 00:00 0 /{'long/' * 700}libc.so\n"))
    return made


def test_each_cause_of_a_short_stack_or_of_no_samples_is_named(gavial, tmp_path):
    made = made_program("app")
    made.exists(20, "unmapped")
    stacks = [(10, 127)] * 5 + [(10, 126)] * 3 + [(20, 1)] * 2
    for time, (pid, depth) in enumerate(stacks, 1):
        made.pc_sample(time * MS, pid // 20, pid, [USER] + [0x2000] * depth)
    made.end(SECOND)
    folder = made.write(tmp_path / "x")
    assert re.findall(r"^(\d+)% .*(frame pointers|max_stack|had mapped)",
                      gavial.run("profile", folder).stderr, re.M) == [
        ("30", "frame pointers"), ("50", "max_stack"), ("20", "had mapped")]
    assert profile(gavial, folder)["hits_cut_short"] == 10
    assert "No sample lies" in gavial.run("profile", "--folded", "--comm", "ap", folder).stderr


def test_a_late_program_has_its_row_when_addresses_have_filled_the_table(gavial, tmp_path):
    made = made_program("early", "late")
    for i in range(12_000):
        made.pc_sample(i * 1000, 0, 10 + (i >= 11_000), [USER, 0x2000 + min(i, 11_000)])
        if i % 100 == 0:
            made.flush()
    made.end(SECOND)
    process = gavial.run("profile", "-n", 2, made.write(tmp_path / "x"))
    assert re.search(r" 1000 .* late +libc.so +\[\.\] \[other addresses\]", process.stdout)
    assert "no room for every row" in process.stderr


def test_lost_samples_reach_the_verdict(gatord, gavial, local, tmp_path):
    daemon = gatord.start("-o", tmp_path / "a.apc", "-S", "yes", "-r", "high", "--mmap-pages", 2)
    daemon.wait_for("Capture started")
    os.killpg(daemon.pid, signal.SIGSTOP)
    local.run(PHASED, 100, 0, 0)
    os.killpg(daemon.pid, signal.SIGCONT)
    daemon.stop()
    assert "samples lost" in gavial.run("profile", "--strict", tmp_path / "a.apc", status=3).stderr


def test_pid_follows_a_process_that_already_runs(gavial, local):
    running = local.start(PHASED, 100_000, 0, 0)
    wait_until(lambda: "phased" in local.read(f"/proc/{running.pid}/maps"), "the program")
    event = profile(gavial, "--pid", running.pid, "--", PHASED, 0, 200, 0)
    assert event["rows"][0]["symbol"] == "hot" and "warm" not in by_symbol(event)

    report = gavial.run("stat", "--json", "-e", "sched:sched_process_exec", "--pid", running.pid,
                        "--", "true").json()["stat"]
    assert not report["whole_machine"] and report["events"][0]["count"] == 0
    running.stop()
    assert "no process" in gavial.run("profile", "--pid", running.pid, status=1).stderr


@pytest.mark.parametrize("name, samples", [("system.apc", 739), ("app.apc", 135)])
def test_samples_of_arms_captures(gavial, reference, name, samples):
    event = profile(gavial, reference / name)
    assert event["hits"] + event["idle_hits"] == samples
    assert any(row["in_kernel"] and row["symbol"] == "read_hpet" for row in event["rows"])


WORK = """
import json, re
for i in range(60_000):
    text = json.dumps({"key": [i, str(i), i / 3]})
    sorted(re.findall(r"\\w+", text) + list(json.loads(text)))
"""


def test_top_ten_of_a_real_program_agree_with_perf(gavial, local, tmp_path):
    """Both sample one run. Only the interpreter's functions are ranked, as libc's have aliases."""
    perf, data = need_tool("perf"), tmp_path / "perf.data"
    event = profile(gavial, "-r", "high", "--", perf, "record", "-q", "--no-buildid-cache",
                    "--no-bpf-event", "-e", "cpu-clock", "-F", 7919, "-m", 512, "-o", data,
                    "--", sys.executable, "-c", WORK)
    our_rows = [(row["hits"], row["object"], row["symbol"]) for row in event["rows"]
                if "python" in row["command"]]
    their_rows = re.findall(r"^ *(\d+) +(\S+) +\[[.k]\] +(\S+)", local.run(
        perf, "report", "-i", data, "--stdio", "-F", "sample,dso,sym", "-s", "dso,sym",
        env={"HOME": tmp_path}).stdout, re.M)
    (ours, our_total), (theirs, their_total) = (
        ({name: int(n) for n, file, name in rows if "python" in file},
         sum(int(row[0]) for row in rows)) for rows in (our_rows, their_rows))

    for counts in ours, theirs:
        names = [name for name in counts if not re.search("^0x|@plt", name)]
        top = sorted(names, key=counts.get)[-10:]
        assert len(top) == 10
        for name in top:
            a, b = ours.get(name, 0) / our_total, theirs.get(name, 0) / their_total
            assert a and b, name
            assert abs(a - b) < 6 * math.sqrt(a / our_total + b / their_total), name


BUSY = """
namespace work {
[[gnu::noinline]] void turn(int) { for (volatile int i = 0; i < 30000000; i++) continue; }
}
int main() { work::turn(0); asm volatile(""); }
"""
TURN = "work::turn(int)"


@pytest.fixture
def compiled(local, tmp_path):
    """Builds BUSY as ./p with these flags, and then runs a script."""
    def build(flags, script="true"):
        (tmp_path / "p.cc").write_text(BUSY)
        local.sh(f"{need_tool('g++')} -O1 {flags} p.cc -o p && {script}", cwd=tmp_path)
        return tmp_path / "p"
    return build


def hottest(gavial, *args, **options):
    return profile(gavial, *args, **options)["rows"][0]["symbol"]


def test_stack_without_frame_pointers_is_said_to_be_cut_short(gavial, compiled):
    process = gavial.run("profile", "--folded", "--", compiled("-fomit-frame-pointer"))
    assert process.stdout.startswith(f"p;[cut short];{TURN} ")
    assert "are cut short" in process.stderr and "-fno-omit-frame-pointer" in process.stderr


def test_names_come_from_debug_files_symfs_and_debuginfod(gavial, local, compiled, tmp_path):
    program = compiled("-g -Wl,--build-id=0x0123456789abcdef",
                       "objcopy --only-keep-debug p p.debug && "
                       "objcopy --strip-all --add-gnu-debuglink=p.debug p")
    folder, root = tmp_path / "run.apc", tmp_path / "root"
    assert hottest(gavial, "-o", folder, "--", program) == TURN

    files = {"debuginfo": root / "usr/lib/debug/.build-id/01/23456789abcdef.debug",
             "executable": root / program.relative_to("/")}
    for path in files.values():
        path.parent.mkdir(parents=True)
    shutil.move(tmp_path / "p.debug", files["debuginfo"])
    assert hottest(gavial, folder).startswith("0x")
    shutil.move(program, files["executable"])
    assert hottest(gavial, "--symfs", root, folder) == TURN

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            *_, build_id, part = self.path.split("/")
            body = files[part].read_bytes() if build_id == "0123456789abcdef" else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert hottest(gavial, folder, env={
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}) == TURN
        server.shutdown()


def test_changed_program_with_no_build_id_gives_no_names(gavial, compiled, tmp_path):
    program = compiled("-Wl,--build-id=none")
    assert hottest(gavial, "-o", tmp_path / "run.apc", "--", program) == TURN
    program.write_bytes(program.read_bytes().replace(b"4turn", b"4spin"))
    process = gavial.run("profile", tmp_path / "run.apc")
    assert "work::" not in process.stdout and "not the one that ran" in process.stderr


@pytest.mark.parametrize("symbol, name", [
    ("_ZN3app4work4turn17h0123456789abcdefE", "app::work::turn"),
    ("_RNvNtCs1234_3app4work4turn", "app::work::turn")], ids=["legacy", "v0"])
def test_rust_names_are_demangled(gavial, compiled, symbol, name):
    program = compiled("", f"objcopy --redefine-sym _ZN4work4turnEi={symbol} p")
    assert hottest(gavial, "--", program) == name


JIT = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
extern char __start_jit[], __stop_jit[];
__attribute__((section("jit"), used))
void turn(void) { for (volatile int i = 0; i < 1 << 25; i++); }
int main(void) {
    size_t size = __stop_jit - __start_jit;
    char name[64], *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_jit, size);
    __builtin___clear_cache(code, code + size);
    ((void (*)(void))code)();
    sprintf(name, "/tmp/perf-%d.map", getpid());
    fprintf(fopen(name, "w"), "%lx %zx JS:*turn app.js:1\n", (unsigned long)code, size);
    return fputs(name, stderr) < 0;
}
"""


def test_generated_code_is_named_from_a_map_that_is_written_at_exit(gavial, local, tmp_path):
    (tmp_path / "p.c").write_text(JIT)
    local.sh(f"{need_tool('gcc')} -O1 -fno-stack-protector p.c -o p", cwd=tmp_path)
    process = gavial.run("profile", "--json", "--", tmp_path / "p")
    local.run("rm", re.search(r"/tmp/perf-\d+\.map", process.stderr)[0])
    assert process.json()["profile"]["events"][0]["rows"][0]["symbol"] == "JS:*turn app.js:1"
