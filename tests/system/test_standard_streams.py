"""Every command ends promptly and cleans up, whatever happens to its three streams.

Each test starts all its commands at once, since they spend their time waiting for the kernel.
"""

import contextlib
import fcntl
import os
import re
import signal
import unicodedata

import pytest
from serving import has_ended

from harness import SOURCE, wait_until
from harness.capture import Capture
from harness.events import write_events
from harness.tracing import marked_processes

SAVED = SOURCE / "tests/fixtures/capture-v1"
EVENT = ["-e", "sched:sched_process_exec"]
LIVE = {
    "record": ["-C", "ftrace_softirq_count", "--scheduler-trace", "no", "-o", "run.apc"],
    "softirqs": [], "hardirqs": [], "ipi": [], "latency": [],
    "functions": ["./load:load_recurse"],
    "stat": EVENT, "profile": EVENT, "trace": EVENT, "watch": [*EVENT, "--run", "sleep 1000"],
}
BRIEF = {"list": [], "doctor": [], "report": [SAVED], "view": [SAVED, "-o", "page.html"],
         "export": [SAVED, "--format", "csv"], "diff": [SAVED, SAVED]}
# It never ends by itself, and has a grandchild and a child that is stopped.
COMMAND = ("sh -c 'sleep 1000 & wait' & sleep 1000 & kill -STOP $!;"
           "touch started; while sleep 0.1; do :; done")


def fill(writer):
    """Through a descriptor of its own, so that the pipe still blocks for everyone else."""
    with open(f"/proc/self/fd/{writer}", "wb", buffering=0) as pipe:
        os.set_blocking(pipe.fileno(), False)
        while pipe.write(b"\n"):
            pass


class Runs:
    """Programs with their streams redirected, each in a folder of its own."""

    def __init__(self, local, tracing):
        self.local, self.tracing, self.mark = local, tracing, str(local.folder)
        self.descriptors = []

    def start(self, redirection, program, *args):
        folder = self.local.new_path("run")
        folder.mkdir()
        (folder / "load").write_bytes(self.local.programs["load"].read_bytes())
        process = self.local.start(
            "bash", "-c", f'exec "$@" {redirection}', "-", self.local.programs[program], *args,
            cwd=folder, pass_fds=[int(fd) for fd in re.findall(r"&(\d\d+)", redirection)],
            env={"GAVIAL_TEST_MARK": self.mark, "TERM": "xterm", "BROWSER": "true"})
        process.folder = folder
        return process

    def live(self, redirection, *flags, names=LIVE):
        return [self.start(redirection, "gavial", name, *LIVE[name], *flags, "--", "sh", "-c",
                           COMMAND) for name in names]

    def brief(self, redirection):
        lines = [["gavial", name, *args] for name, args in BRIEF.items()]
        lines += [[program, flag] for program in ("gavial", "gatord")
                  for flag in ("--help", "--version")]
        lines += [["gatord", "--check"], ["gatord", "--print", "counters"]]
        return [self.start(redirection, *line) for line in lines]

    def keep(self, fd):
        """Gives the descriptor a number that no shell wants, and closes it with the test."""
        self.descriptors.append(fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 100))
        os.close(fd)
        return self.descriptors[-1]

    def close(self, fd):
        self.descriptors.remove(fd)
        os.close(fd)

    def pipe(self, full=False):
        reader, writer = map(self.keep, os.pipe())
        if full:
            fill(writer)
        return reader, writer

    def await_start(self, processes):
        for process in processes:
            wait_until(lambda: (process.folder / "started").exists() or process.returncode,
                       lambda: f"the command of {process}")
            assert process.returncode is None, process
        self.tracing.watch(*marked_processes(self.mark))

    def assert_ends(self, processes, *statuses):
        for process in processes:
            assert process.wait() in statuses, process
        # Only a process that hands perf's events back to the kernel may take its time.
        left = self.local.run("ps", "-o", "comm=", "-p", ",".join(
            map(str, [os.getpid(), *marked_processes(self.mark)]))).stdout
        assert not re.search(r"^(sh|sleep|gavial|gatord-(main|child))$", left, re.M), left
        wait_until(lambda: not marked_processes(self.mark), "the end of what they started")
        assert self.tracing.instances() + self.tracing.probes() == []


@pytest.fixture
def runs(local, tracing):
    runs = Runs(local, tracing)
    yield runs
    for fd in runs.descriptors:
        os.close(fd)


def test_these_tests_know_every_command(gavial):
    commands = gavial.run("--help").stdout.split("Commands:")[1]
    # test_history.py has the one that needs a running daemon.
    assert set(re.findall(r"^  ([a-z]+) ", commands, re.M)) == {*LIVE, *BRIEF, "top", "snapshot"}


@pytest.mark.parametrize("redirection", [">&-", "<&- >&-", "<&- >&- 2>&-"])
def test_output_is_closed_at_the_start(runs, redirection):
    processes = runs.live(redirection) + runs.brief(redirection)
    runs.assert_ends(processes, 1)
    assert all(process.stderr for process in processes) or "2>" in redirection
    assert not any((process.folder / "started").exists() for process in processes)


def test_input_and_error_are_closed_at_the_start(runs):
    """watch is left out: with its output in order, it rightly waits for its script."""
    processes = runs.live("<&- 2>&-", "--duration", "0.2", "--json", names=set(LIVE) - {"watch"})
    runs.assert_ends(processes, 0)
    assert all('"complete":' in process.stdout for process in processes)


@pytest.mark.parametrize("redirection, status", [(">&-", 1), ("2>&-", 0), ("2>/dev/full", 0)])
def test_only_results_that_cannot_be_written_are_a_failure(runs, redirection, status):
    runs.assert_ends([runs.start(redirection, "gavial", "softirqs", "0.1", "1")], status)


@pytest.mark.parametrize("killed", [False, True], ids=["stalled", "killed"])
def test_the_command_ends_though_gavial_cannot_finish(runs, killed):
    reader, writer = runs.pipe(full=True)
    process = runs.start(f">&{writer}", "gavial", "stat", *EVENT, "--duration",
                         900 if killed else 1, "--",
                         "sh", "-c", "echo $$ >pid; touch started; exec sleep 1000")
    runs.await_start([process])
    if killed:
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: has_ended(int((process.folder / "pid").read_text())), "the command to end")
    os.read(reader, 1 << 20)
    assert process.wait() == (-signal.SIGKILL if killed else 0)
    wait_until(lambda: not marked_processes(runs.mark), "the daemon to end")
    runs.assert_ends([])


def test_the_disk_is_full(runs):
    processes = (runs.live(">/dev/full", "--duration", "0.2") + runs.brief(">/dev/full")
                 + runs.live(">/dev/full", "0.1", names=["trace", "stat", "watch"]))
    runs.assert_ends(processes, 1)
    assert all("writ" in process.stderr for process in processes)


def test_the_reader_leaves(runs):
    """Only trace and watch are printing anything at the time."""
    reader, writer = runs.pipe()
    processes = runs.live(f">&{writer}")
    runs.await_start(processes)
    runs.close(reader)
    runs.assert_ends(processes, -signal.SIGPIPE)
    assert not any("Broken pipe" in process.stderr for process in processes)
    runs.assert_ends(runs.brief(f">&{writer}"), -signal.SIGPIPE, 1)


def test_a_command_that_is_forking_leaves_no_child(runs):
    script = "for i in $(seq 200); do sleep 1000 & done; wait"
    runs.assert_ends([runs.start("", "gavial", "record", "-C", "Linux_net_rx", "-o", "run.apc",
                                 "--scheduler-trace", "no", "--duration", "0.02", "--", "sh", "-c",
                                 script) for _ in range(8)], 0)


def test_a_reader_may_leave_once_it_has_all_that_it_asked_for(gavial, local):
    local.run("bash", "-o", "pipefail", "-c", '"$0" trace -e sched_switch -n 3 | sed -n 1,3p',
              gavial.path)


@pytest.mark.skipif("thread" in os.environ.get("GAVIAL_SANITIZE", ""),
                    reason="optional: TSan holds a signal back until the blocked write returns")
def test_the_reader_stalls_and_a_signal_follows(runs):
    _, writer = runs.pipe()
    processes = runs.live(f">&{writer} 2>&1")
    runs.await_start(processes)
    fill(writer)
    brief = runs.brief(f">&{writer} 2>&1")
    for process in brief:
        wait_until(lambda: "pipe" in runs.local.read(f"/proc/{process.pid}/wchan"),
                   lambda: f"{process} to block")
    for i, process in enumerate(processes):
        process.send_signal([signal.SIGINT, signal.SIGTERM, signal.SIGHUP][i % 3])
    for process in brief:
        process.send_signal(signal.SIGTERM)
    runs.assert_ends(processes + brief, 1, -signal.SIGTERM)


def test_the_terminal_hangs_up_without_a_signal(runs):
    """It is nobody's controlling terminal, so the kernel sends no SIGHUP."""
    master, terminal = map(runs.keep, os.openpty())
    redirection = f"<&{terminal} >&{terminal} 2>&{terminal}"
    processes = runs.live(redirection)
    runs.await_start(processes)
    other_master, other = map(runs.keep, os.openpty())
    for output in terminal, other:
        processes.append(runs.start(f"<&{terminal} >&{output}", "gavial", "top"))
    for screen in master, other_master:
        shown = b""
        while b"ftrace_softirq" not in shown:
            shown += os.read(screen, 4096)
    runs.await_start([])
    runs.close(master)
    runs.assert_ends(processes, 1)


@contextlib.contextmanager
def mishaps(runs):
    """Redirections of a daemon's streams. The block ends with a reader and a terminal gone."""
    (reader, left), (_, stalled) = runs.pipe(), runs.pipe(full=True)
    master, terminal = map(runs.keep, os.openpty())
    yield ["<&- >&- 2>&-", ">/dev/full 2>&1", f">&{left} 2>&1", f">&{stalled} 2>&1",
           f"<&{terminal} >&{terminal} 2>&1"]
    runs.close(reader)
    runs.close(master)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_local_capture_does_not_depend_on_its_log(runs, stopped):
    with mishaps(runs) as redirections:
        processes = [runs.start(redirection, "gatord", "-d", "-o", "run", "-S", "yes", "-r", "none",
                                "-C", "ftrace_softirq_count", "-t", 0 if stopped else 1,
                                "-A", "sh", "-c", COMMAND) for redirection in redirections]
        if stopped:
            runs.await_start(processes)
    for process in processes if stopped else []:
        process.send_signal(signal.SIGTERM)
    runs.assert_ends(processes, 0)
    assert all(Capture.read(process.folder / "run.apc").summary for process in processes)


def test_a_server_does_not_depend_on_its_log(runs, gavial):
    with mishaps(runs) as redirections:
        ports = [runs.local.new_port()[0] for _ in redirections]
        servers = [runs.start(redirection, "gatord", "-d", "-p", port, "-c", "configuration.xml")
                   for port, redirection in zip(ports, redirections)]
    for port in ports:
        wait_until(lambda: f":{port:04X} " in runs.local.sh("cat /proc/net/tcp*"), "a server")
    hosts = [gavial.start("softirqs", "--target", f"127.0.0.1:{port}", "0.1", "1")
             for port in ports]
    assert [host.wait() for host in hosts] == [0] * len(hosts), hosts
    for server in servers:
        server.send_signal(signal.SIGTERM)
    runs.assert_ends(servers, 0)


def test_a_log_says_how_many_lines_its_reader_missed(runs):
    reader, writer = runs.pipe(full=True)
    process = runs.start(f"2>&{writer}", "gatord", "-d", "-o", "run", "-r", "none", "-C",
                         "Linux_net_rx", "-A", "sh", "-c", COMMAND)
    runs.await_start([process])
    os.read(reader, 1 << 20)
    process.send_signal(signal.SIGTERM)
    runs.assert_ends([process], 0)
    assert re.search(rb"lines dropped: [1-9].*Ending capture", os.read(reader, 1 << 20), re.S)


def unseen(text):
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")} - {"\n"}


def test_every_control_and_format_character_is_spelt_out(gavial):
    every = "".join(sorted(unseen(map(chr, range(1, 0x110000)))))
    plain = "é中אب\u0301\U0001f600"
    for start in range(0, len(every), 50):
        word = every[start:start + 50]
        spelt = "".join(f"\\x{byte:02x}" for byte in word.encode())
        assert plain + spelt in gavial.run(plain + word, status=2).stderr


def test_no_name_reaches_the_terminal_with_a_direction_override(gavial, gatord, local, tmp_path):
    name, spelt = "a\u202eb\u2066\x1b", r"a\xe2\x80\xaeb\xe2\x81\xa6\x1b"
    program = tmp_path / name
    program.symlink_to(local.programs["load"])
    command = [program, "signal", f"{local.cpus[0]}:10"]
    event = dict(counter="ftrace_named", tracepoint="signal/signal_generate", group_by="comm",
                 title=name[:-1], description=name[:-1])
    write_events(tmp_path / f"{name}.xml", event)
    events = ["-E", f"{name}.xml"]
    processes = [gavial.start(tool, "-e", "signal:signal_generate", "--", *command)
                 for tool in ("trace", "stat", "profile", "watch")]
    processes += [gavial.start("list", "-v", *events, "ftrace_named"),
                  gatord.start(*events, "--check"), gatord.start(*events, "--print", "counters"),
                  gatord.run(*events, "-o", name, "-r", "none", "-x", "yes", "-C", "ftrace_named",
                             "-A", *command),
                  gavial.start("report", f"{name}.apc"),
                  gavial.start("export", "--format", "csv", f"{name}.apc")]
    for process in processes:
        assert process.wait() == 0, process
        output = process.stdout + process.stderr
        assert not unseen(output), process
        assert spelt[:-4] in output or "watch" in process.argv, process
