"""gavial top, on a terminal that tmux provides."""

import itertools
import re
import shlex

import pytest

from harness import need_tool, wait_until
from harness.events import SUM
from made_capture import (HOSTILE_GROUP, LEVEL, LOST_EVENTS, MS, SECOND, TIMING, MadeCapture,
                          StandInDaemon)
from made_scheduler import DEAD, MadeScheduler


class Terminal:
    def __init__(self, local, argv, locale):
        self.local, self.tmux = local, [need_tool("tmux"), "-u", "-S", "tmux"]
        self.status, self.errors = local.folder / "status", local.folder / "errors"
        command = (f"trap : INT; LC_ALL={locale} {shlex.join(map(str, argv))} 2>errors;"
                   "echo $? >ending; mv ending status")
        local.start(*self.tmux, "-f", "/dev/null", "-D", env={"SHELL": "/bin/sh"})
        wait_until((local.folder / "tmux").exists, "tmux")
        self.run("new-session", "-d", "-x", 80, "-y", 24, command)

    def run(self, *words):
        return self.local.run(*self.tmux, *words).stdout

    def press(self, *keys):
        self.run("send-keys", *keys)

    @property
    def screen(self):
        assert not self.status.exists(), self.errors.read_text()
        return self.run("capture-pane", "-p")

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.screen, re.M),
                          lambda: f"{pattern!r} on\n{self.screen}")

    def wait_for_names(self, *names):
        wait_until(lambda: tuple(re.findall(r"^ftrace_(\w+)", self.screen, re.M)) == names,
                   lambda: f"{names} on\n{self.screen}")

    def quit(self, key="q"):
        self.press(key)
        wait_until(self.status.exists, "the end of gavial top")
        return int(self.status.read_text())


@pytest.fixture
def top(local, gavial):
    def start(*options, locale="C.UTF-8"):
        return Terminal(local, [gavial.path, "top", *options], locale)

    return start


class Board:
    """A made-up machine on which a second passes at each tick()."""

    def __init__(self, cpus):
        self.made = MadeCapture({
            "ftrace_bytes": {"units": "B"},
            "ftrace_clock": {"class": "absolute", "units": "Hz", "multiplier": "1000"},
            "ftrace_spans": {"span_end": "a/c"},
            "ftrace_grouped": {"span_end": "a/c", "group_by": "x"},
        }, cpus)
        self.series = [self.made.series("ftrace_bytes"), self.made.series("ftrace_clock", LEVEL),
                       self.made.series("ftrace_spans", TIMING)]
        self.daemon, self.seconds = StandInDaemon(self.made), itertools.count()
        self.options = ["--target", self.daemon.target, "-C", ",".join(self.made.counters)]

    def tick(self, size=3000):
        size_series, clock, spans = self.series
        time = next(self.seconds) * SECOND
        self.made.sample(time, size_series, self.made.cpus - 1, size)
        self.made.sample(time, clock, 0, 1_500_000)
        self.made.span(time, spans, 0, 2_500_000)
        self.made.progress(time + SECOND)
        self.daemon.send()


def test_with_no_arguments_it_shows_this_machine(top):
    terminal = top()
    terminal.run("resize-window", "-y", 200)
    terminal.wait_for(r"^Linux_meminfo_memused2 +[\d.]+ [MG]B")
    terminal.wait_for(r"^ftrace_softirq_time .*s/s.*\n  [A-Z_]+ ")
    assert terminal.quit() == 0


def test_a_remote_load_is_counted_exactly(top, gatord, load, load_events, cpus):
    terminal = top("--target", gatord.serve("-E", load_events).target, "-C", SUM,
                   "--scheduler-trace", "no", "100ms")
    terminal.wait_for("Nothing lost")
    load.fire("signal", {cpus[0]: 30, cpus[1]: 20})
    terminal.wait_for(rf"^{SUM} +0/s +675 ")
    assert terminal.quit("C-c") == 0


def test_pid_shows_only_that_process(top, local):
    busy = local.start("sh", "-c", "while sleep 0.01; do :; done")
    terminal = top("--pid", busy.pid, "-C", "PERF_COUNT_SW_PAGE_FAULTS", "100ms")
    screen = terminal.wait_for(rf"^sh +{busy.pid} ").string
    assert set(re.findall(r"^(\S+) +\d+ +[\d.]+% ", screen, re.M)) <= {"sh", "sleep"}
    assert terminal.quit() == 0


def test_units_history_and_cpu_columns(top):
    board = Board(cpus=2)
    terminal = top(*board.options)
    for size in (1000, 0, 3000):
        board.tick(size)
    terminal.wait_for(r"^ftrace_bytes +3.00 kB/s +4.00 kB +▃▁▇ +0 +3.00k$")
    terminal.wait_for(r"^ftrace_clock +1.50 GHz +▇▇▇ +1.50G +-$")
    terminal.wait_for(r"^ftrace_spans +2.50 ms/s +7.50 ms +▇▇▇ +2.50ms +0$")
    assert terminal.quit() == 0


def test_groups_stand_under_their_sum(top):
    board = Board(cpus=2)
    for cpu, group in enumerate(["TIMER", "RCU"]):
        series = board.made.series("ftrace_grouped", TIMING, group)
        board.made.span(0, series, cpu, 1000 + 2000 * cpu)
    terminal = top(*board.options, "--filter", "group")
    board.tick()
    terminal.wait_for(r"^ftrace_grouped +4.00 us/s .*\n  RCU +3.00 us/s .*\n  TIMER +1.00 us/s")
    terminal.press("Enter")
    terminal.wait_for(r"2 spans/s, longest 3.00 us(?=[\s,]+p50 1.00 us, p90 3.00 us).*\n.*\n"
                      r"CPU 0 +1.00 us/s ■{20}\nCPU 1 .* ■{60}$")


def test_sort_filter_and_pause(top):
    board = Board(cpus=2)
    terminal = top(*board.options)
    board.tick()
    terminal.wait_for_names("bytes", "clock", "spans")
    terminal.press("s")
    terminal.wait_for_names("clock", "spans", "bytes")
    terminal.press("r")
    terminal.wait_for_names("bytes", "spans", "clock")
    terminal.press("/", "B", "y", "Enter")
    terminal.wait_for_names("bytes")

    terminal.press("p")
    terminal.wait_for("PAUSED")
    board.tick(9000)
    board.made.notice(LOST_EVENTS, 0, SECOND, 1204, cpu=0)
    board.tick(9000)
    terminal.wait_for("PAUSED +INCOMPLETE: 1,204 events lost")
    assert "3.00 kB/s" in terminal.screen
    terminal.press("p")
    terminal.wait_for("^ INCOMPLETE")
    board.tick(9000)
    terminal.wait_for(r"^ftrace_bytes +9.00 kB/s +30.0 kB")

    assert terminal.quit() == 0
    assert "1,204 events lost" in terminal.errors.read_text()


def test_128_cpus_at_any_size(top):
    board = Board(cpus=128)
    terminal = top(*board.options)
    board.tick()
    terminal.wait_for(r"CPUs by 4\nftrace_bytes .* ·{31}█$")
    terminal.press("Enter")
    screen = terminal.wait_for("127█3.00k").string
    assert re.findall(r"(\d+)[·█]", screen) == [str(cpu) for cpu in range(128)]
    terminal.press("Enter")

    for width, height in [(3, 2), (30, 5), (200, 50)]:
        terminal.run("resize-window", "-x", width, "-y", height)
        board.tick()
        terminal.wait_for(r"^q.*\n\Z")
    terminal.wait_for(r"CPU 0-127\nftrace_bytes .* ·{127}█$")
    assert terminal.quit() == 0


def test_hostile_names_on_an_ascii_terminal(top):
    board = Board(cpus=2)
    board.made.sample(0, board.made.series("ftrace_bytes", group=HOSTILE_GROUP + "é"), 0, 1)
    terminal = top(*board.options, locale="C")
    board.tick()
    assert terminal.wait_for(r"^  <img src~.*\\x1b\]0;x\\x07\? ").string.isascii()
    assert terminal.run("display-message", "-p", "#{pane_title}") != "x\n"


def test_it_needs_a_terminal(gavial):
    assert "needs a terminal" in gavial.run("top", status=2).stderr


def test_each_cpus_use_and_the_busiest_processes(top):
    made = MadeScheduler({"ftrace_bytes": {}})
    made.exists(10, "make")
    daemon = StandInDaemon(made)
    terminal = top("--target", daemon.target, "-C", "ftrace_bytes")
    made.switch(0, 0, 0, 10)
    made.pc_sample(0, 1, 0)
    # The second child takes the first one's place in the model.
    for second, name in enumerate(["cc", "ld"]):
        start, tid = second * SECOND, 20 + second
        made.fork(start + 100 * MS, 0, 10, tid)
        made.switch(start + 200 * MS, 1, 0, tid)
        made.rename(start + 200 * MS, 1, tid, name, is_exec=True)
        made.switch(start + 450 * MS, 1, tid, 0, DEAD)
        made.progress(start + 1020 * MS)
        daemon.send()
        terminal.wait_for(r"^CPU0 100.0% ■+ CPU1  25.0% ■+\nPROCESS .*\n"
                          rf"make +10 +100.0% +1 +0 ■+\n{name} +{tid} +25.0% +1 +1 ■+\n\n")
    terminal.press("t", "/", "l", "Enter")
    terminal.wait_for(r"lost\nCPU0 .*\nPROCESS .*\nld ")
    assert terminal.quit() == 0
