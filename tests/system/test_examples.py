"""Runs every command line that the README, docs/, the man pages and each --help show.

A new example is run without being listed. One that needs something new fails until a table here
gives it a stand-in, or says what else covers it.
"""

import concurrent.futures
import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import time

import pytest

import examples
from harness import BUILD, SOURCE, need_tool, wait_until
from harness.capture import Capture
from harness.events import write_events
from harness.machine import LocalMachine
from harness.programs import Gatord
from harness.remote import BOARD_ARCH

GUIDE = "docs/guide.md"
AT_ONCE = 8
WAITING = r"Ctrl-C|Gator ready|\x1b\[\?1049h"  # the last is a program taking the whole screen
ENDLESS_RUN_S = 1.2  # long enough for the usual interval

# Lines that are not run here, and the file that does what they do.
COVERED_ELSEWHERE = {
    r"apt(-get)? install (?!\./)": "scripts/lib.sh",
    r"cmake .*TOOLCHAIN|DESTDIR=": "scripts/check-install",
    r"cmake (-B|--build) ": "scripts/test",
    r"cmake --install |cd build && cpack": "tests/system/test_install.py",
    r"apt install \./": "scripts/check-install",
    r"scp \S+ root@board:": "tests/guest/prepare",
    r"scripts/(test|lint|cross-build|musl-build)\b|\.ci/run": ".ci/run",
    r"ctest |\S*python3 -m pytest |build/tests/unit/|micromamba create ": ".ci/run",
    r"scripts/check-streamline": "tests/system/test_streamline.py",
    r"scripts/demo": "scripts/check-install",
}
# Blocks that only look like commands, by their first line.
NOT_COMMANDS = r"kernel -> |perf records -> |recorder -> |gatord-main -|config BR2_"

# What a reader would replace, and what would take long.
REPLACEMENTS = {
    r"--target (board|BOARD|guest)\b": "--target $BOARD",
    r"--duration \S+": "--duration 0.3",
    r"--from 1s --to 2s": "--from 100ms --to 200ms",
    r"(gatord .*-t) \d+": r"\1 1",
    r"(ls -R|du -s) /usr\S*": r"\1 tests/fixtures",
    r"'?\./(?!load:)\w+:('[^']*'|[^\s']+'?)": "./load:load_recurse",
    r"\bFOLDER\b": "run.apc", r"\bFILE\b": "run.html", r"ADDRESS:PORT": "127.0.0.1:9464",
    r"gavial COMMAND": "gavial list",
}
WORK = "exec ./load recurse --depth 2 --sleep-us 1000 0:5"
STAND_INS = {
    "bin/sudo": 'if [ "$1" = -n ]; then shift; fi; exec env "$@"',
    "bin/ssh": 'for command; do :; done; exec sh -c "$command"',
    "bin/adb": 'for command; do :; done; exec sh -c "$command"',
    "bin/mail": "cat >>mailed", "bin/logger": 'echo "$@" >>logged', "bin/browser": 'test -s "$1"',
    "bin/make": WORK, "app": WORK, "server": WORK, "benchmark": WORK, "cool": ":",
}
BOARD_COUNTERS = ["ftrace_kmalloc_bytes", "ftrace_my_bytes", "ftrace_my_event"]

# What a kernel may lack, and the refusal that must then come. The guests have all of it.
REFUSALS = {
    r"functions .*vfs_": "cannot probe its functions; it needs CONFIG_KPROBE_EVENTS",
    r"mce[:_]": r"tracepoint mce\S+ not found|no tracepoint .*mce",
}
# What the saved capture may lack. test_diff.py has the rest.
REFUSALS |= {r"--fail-if": "cannot decide", r"diff .*--folded": "no PC samples"}
REFUSALS |= {r"latency .*\.apc$": "has no wake-ups", r"diff .*--comm": "no thread in"}
# A mention may lack an operand or a value, but all that it has must exist.
FRAGMENT = r"--help"
MISTAKE = r"unknown (flag|option|command)|ambiguous"


def covered_by(line):
    return next((path for pattern, path in COVERED_ELSEWHERE.items()
                 if re.match(f"{examples.PREFIX}(?:{pattern})", line)), None)


def is_server(line):
    return bool(re.match(examples.PREFIX + r"gatord\b(?!.* (-o|--check|--print|--stdio)\b)", line))


class Reader(LocalMachine):
    """Someone at a terminal, in a folder that has what the examples take for granted."""

    def __init__(self, folder, saved=None):
        super().__init__(folder)
        (folder / "bin").mkdir(parents=True)
        for name, script in STAND_INS.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        shutil.copy(self.programs["load"], folder)
        for name in "tests", "examples":
            (folder / name).symlink_to(SOURCE / name)
        for name in "board.xml", "my.xml":
            write_events(folder / name, *(dict(counter=counter, tracepoint="kmem/kmalloc",
                                               arg="bytes_req") for counter in BOARD_COUNTERS))
        for name in ["run.apc", "x.apc"] if saved else []:
            shutil.copytree(saved, folder / name)
        for name in ["before.apc", "after.apc", "old/0.apc", "new/0.apc"] if saved else []:
            shutil.copytree(saved, folder / name, copy_function=os.link)
        self.env = {"PATH": f"{folder}/bin:{BUILD}:{os.environ['PATH']}", "TERM": "xterm",
                    "BROWSER": "browser", "no_proxy": "*", "GAVIAL_CACHE": folder,
                    "GAVIAL_BOARD_BINARIES": folder}
        (folder / f"gatord-{BOARD_ARCH}").symlink_to(self.programs["gatord"])
        self.screen, self.terminal = os.openpty()
        self.current, self.servers = None, []

    def look(self):
        """What the terminal shows goes with the latest process's standard error."""
        while select.select([self.screen], [], [], 0)[0]:
            with self.current.stderr_path.open("ab") as shown:
                shown.write(os.read(self.screen, 1 << 16))

    def has_ended(self):
        ended = self.current.returncode is not None
        self.look()
        return ended

    def type(self, line):
        """Runs it to its end, or to Ctrl-C. A server is left running."""
        flags = ["--allow-definitions"] if "--target guest" in line else []
        if "gavial snapshot" in line:
            flags = ["--history", "1s", "-C", BOARD_COUNTERS[0], "--snapshots", "kept",
                     "--snapshot-after", 0]
        for pattern, replacement in REPLACEMENTS.items():
            line = re.sub(pattern, replacement, line)
        if "$BOARD" in line:
            board = Gatord(self).serve("-E", "board.xml", "--bind", "127.0.0.1", *flags)
            self.env["BOARD"] = board.target
            if "--fetch" in line:
                board.send_signal(signal.SIGUSR2)
                board.wait_for("Wrote the")
        if "--stdio" in line:
            line += " </dev/null"
        script = f"exec <&{self.terminal} >&{self.terminal} 2>&1; trap : INT\n{line}"
        process = self.start("bash", "-eo", "pipefail", "-c", script, env=self.env,
                             pass_fds=[self.terminal])

        self.current = process

        def waits_for_ctrl_c():
            return re.search(WAITING, process.stderr) and not re.search(" -- |--duration", line)

        wait_until(lambda: self.has_ended() or waits_for_ctrl_c(), lambda: f"{process}")
        if is_server(line) and not self.has_ended():
            self.servers.append(process)
            return process
        enough = time.monotonic() + ENDLESS_RUN_S
        wait_until(lambda: self.has_ended() or time.monotonic() > enough, "a moment")
        self.interrupt(process)
        return process

    def interrupt(self, process):
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
        self.current = process
        wait_until(self.has_ended, lambda: f"{process}")

    def close(self):
        try:
            super().close()
        finally:
            os.close(self.screen)
            os.close(self.terminal)


def is_in_order(example, line, process):
    # With an interval and a count, it may have been on its way out when Ctrl-C came.
    late = 128 + signal.SIGINT if re.search(r" \d+ \d+( +#.*)?$", line) else 0
    if process.returncode in (0, late, 4 * ("--fail-if" in line)):
        return True
    refusals = [refusal for need, refusal in REFUSALS.items() if re.search(need, line)]
    if example.is_mention and not re.search(MISTAKE, process.stderr):
        refusals.append(FRAGMENT)
    return process.returncode in (1, 2) and any(re.search(r, process.stderr) for r in refusals)


def follow(example, folder, saved):
    """Returns what went wrong, if anything."""
    reader = Reader(folder, saved)
    try:
        with contextlib.closing(reader):
            runs = [(line, reader.type(line)) for line in example.lines]
            for server in reader.servers:
                reader.interrupt(server)
        for line, process in runs:
            assert is_in_order(example, line, process), f"{line}\n{process}"
    except (AssertionError, TimeoutError) as failure:
        return f"{example.source}: {failure}"


@pytest.fixture
def shown(gavial, gatord):
    """The examples, less the lines that are covered elsewhere."""
    helps = {"gavial --help": gavial.run("--help").stdout,
             "gatord --help": gatord.run("--help").stdout}
    for name in re.findall(r"^  ([a-z]+) ", helps["gavial --help"].split("Commands:")[1], re.M):
        helps[f"gavial {name} --help"] = gavial.run(name, "--help").stdout
    found = [example._replace(lines=[line for line in example.lines if not covered_by(line)])
             for example in examples.find(helps) if not re.match(NOT_COMMANDS, example.lines[0])]
    return [example for example in found if example.lines]


def test_every_line_has_its_place(shown):
    assert {"README.md", GUIDE, "docs/analyses/stat.md", "docs/man/gatord.8", "docs/man/gavial.1",
            "gatord --help", "gavial stat --help"} <= {example.source for example in shown}
    assert all((SOURCE / path).exists() for path in COVERED_ELSEWHERE.values())
    assert not [(example.source, line) for example in shown for line in example.lines
                if not is_ours(line)]


def is_ours(line):
    """Nothing else is run, so that an example cannot install or change anything here."""
    return examples.OURS.match(line) or re.match(r"cat > \w+\.xml |curl .*//127\.0\.0\.1:", line)


@pytest.mark.time_limit(600)
def test_every_example_runs(shown, gavial, tmp_path):
    need_tool("jq"), need_tool("curl")
    saved = tmp_path / "saved.apc"
    gavial.run("record", "-o", saved, "--duration", "0.3", "-C",
               "ftrace_softirq_time,ftrace_block_block_rq_issue,Linux_meminfo_memfree")
    wanted = [example for example in shown if all(map(is_ours, example.lines))
              and not (example.source == GUIDE and "\n" in example.lines[0])]
    # Any stand-in for a board may have the Unix socket, so those that need it go last.
    last = [example for example in wanted if " uds" in example.lines[0]]
    # Servers take the ports that the examples name, so they go one at a time.
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as many, \
            concurrent.futures.ThreadPoolExecutor(1) as one:
        futures = [(one if any(map(is_server, example.lines)) else many)
                   .submit(follow, example, tmp_path / str(i), saved)
                   for i, example in enumerate(wanted) if example not in last]
    results = [future.result() for future in futures]
    results += [follow(example, tmp_path / f"last{i}", saved) for i, example in enumerate(last)]
    failures = list(filter(None, results))
    print(f"ran {sum(len(example.lines) for example in wanted)} command lines")
    assert not failures, "\n\n".join(failures)


def test_the_guide_leads_to_a_chart(shown, load, tmp_path):
    """`load` only for its lock: another run of this test would add its dd to the total."""
    guide = next(example for example in shown if example.source == GUIDE
                 and "\n" in example.lines[0])
    outputs = []
    with contextlib.closing(Reader(tmp_path / "guide")) as reader:
        for step in guide.lines:
            process = reader.type(step)
            assert process.returncode == 0, process
            outputs.append(process.stderr)
    listing, stat, check, report, _ = outputs

    assert "sys_enter_write" in listing and re.search(r"\bcount\b", listing)
    assert re.search(r"\b1,?00\d +syscalls.sys_enter_write", stat), stat
    assert len(re.findall("^ok +ftrace_my_", check, re.M)) == 2
    assert "102,400,000" in (SOURCE / GUIDE).read_text() and "102,400,000" in report, report
    assert Capture.read(reader.folder / "run.apc").total("ftrace_my_bytes") == 102_400_000
    assert "Transfers" in (reader.folder / "run.html").read_text()


@pytest.mark.skipif("address" not in os.environ.get("GAVIAL_SANITIZE", ""),
                    reason="optional: this is not the build with AddressSanitizer")
@pytest.mark.parametrize("after", ["scope", "return"])
def test_the_sanitizer_sees_stale_stack_memory(after):
    """Only gcc's sees the end of a compound literal's life, so that build must stay with gcc."""
    run = subprocess.run([BUILD / "tests/stale", after], capture_output=True, text=True)
    assert f"stack-use-after-{after}" in run.stderr
