"""--on-target, --copy-gatord and fetched symbols. tests/guest/test_remote.py has real boards."""

import os
import re
import shlex
import signal
import subprocess
import sys

import pytest

from harness import need_tool, wait_until
from harness.events import SUM
from harness.programs import Totals
from harness.remote import AWKWARD_WORDS, BOARD_ARCH, Login, start_sshd
from test_profile import JIT

FADVISE = "syscalls:sys_enter_fadvise64"


@pytest.fixture
def ssh(local, gatord):
    url, env = start_sshd(local)
    return Login(url, env | {"GAVIAL_SSH_GATORD": gatord.path})


@pytest.fixture
def tcp(gatord):
    return Login(gatord.serve("--allow-command", "--allow-definitions").target, {})


def stand_in(tmp_path, script, name="ssh"):
    """A login whose ssh, or adb, is this script. $command is what the target is to run."""
    path = tmp_path / "stand-in" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\nfor command; do :; done\n{script}\n")
    path.chmod(0o755)
    return Login(f"{name}://board", {"PATH": f"{path.parent}:{os.environ['PATH']}"})


def on_target(login, *command, flags=()):
    return ["stat", "-e", FADVISE, "--target", login.url, "--on-target", *flags, "--", *command]


def test_a_command_that_signals_its_group_leaves_the_daemon_alone(gavial, tcp, load, cpus):
    fire = shlex.join(load.argv("fadvise", {cpus[0]: 10}))
    script = f"trap '' TERM; {fire}; kill 0; sleep 0.2; {fire}; exit 5"
    for _ in range(2):
        run = gavial.run(*on_target(tcp, "sh", "-c", script, flags=["--json", "--strict"]))
        assert run.json()["stat"]["events"][0]["count"] == 20 and "status 5" in run.stderr


@pytest.mark.parametrize("flags, status", [
    (["--on-target", "--", "sleep", "600"], 1), (["--duration", "600"], 1), ([], 0)])
def test_a_daemon_that_is_stopped_before_the_end_cuts_it_short(gatord, gavial, flags, status):
    daemon = gatord.serve("--allow-command")
    host = gavial.start("softirqs", "--target", daemon.target, "--json", "-o", "x", *flags)
    daemon.wait_for("Capture started")
    daemon.stop(signal.SIGTERM)
    assert host.wait() == status
    for verdict in host.json()["verdict"], gavial.run("report", "--json", "x").json()["verdict"]:
        assert verdict["why_ended_early"] == ("gatord was stopped by a signal" if status else None)


@pytest.mark.parametrize("way", ["ssh", "tcp"])
def test_only_the_command_is_counted(gavial, load, cpus, request, way):
    login = request.getfixturevalue(way)
    script = f"touch {load.machine.folder}/on; until [ -e {load.machine.folder}/go ]; do " \
             f"sleep 0.01; done; {shlex.join(load.argv('fadvise', {cpus[0]: 3000}))}; exit 7"
    process = gavial.start(*on_target(login, "sh", "-c", script, flags=["--json", "-o", "x"]),
                           env=login.env)
    wait_until((load.machine.folder / "on").exists, lambda: f"{process}")
    load.fire("fadvise", {cpus[1]: 500})
    (load.machine.folder / "go").touch()
    assert process.wait() == 0, process

    result = process.json()
    assert result["stat"]["events"][0]["count"] == Totals(process.stderr).count == 3000
    assert result["verdict"]["complete"] and not result["stat"]["whole_machine"]
    assert "sh exited with status 7" in process.stderr
    saved = gavial.run("report", "--json", "--strict", "x").json()["capture"]
    assert (shlex.split(saved["command"]), saved["command_status"]) == (["sh", "-c", script], 7)


@pytest.mark.parametrize("way", ["ssh", "tcp"])
def test_arguments_and_both_outputs_arrive_unchanged(gavial, request, way):
    login = request.getfixturevalue(way)
    words = [*AWKWARD_WORDS, "\x01" * 131071]
    script = r'printf "%s\0" "$@"; printf "%s|" "$@" >&2; cat'
    run = gavial.run(*on_target(login, "sh", "-c", script, "sh", *words), env=login.env)
    output, results = run.stdout_path.read_bytes().rsplit(b"\0", 1)
    assert output.split(b"\0") == list(map(os.fsencode, words))
    assert run.stderr_path.read_bytes().split(b"Note: ")[0] == os.fsencode("|".join(words) + "|")
    assert b"seconds user" in results


def test_a_slow_reader_holds_the_command_back_and_loses_nothing(gavial, tcp, tmp_path):
    count = 4_000_000
    script = f"echo $$ >{tmp_path}/pid; exec seq {count}"
    with subprocess.Popen([gavial.path, *on_target(tcp, "sh", "-c", script, flags=["--strict"])],
                          stdout=subprocess.PIPE) as process:
        first = process.stdout.readline()
        pid = (tmp_path / "pid").read_text().strip()
        wait_until(lambda: "pipe_w" in gavial.machine.read(f"/proc/{pid}/wchan"), "a full pipe")
        output = first + process.stdout.read()
    assert process.returncode == 0
    assert output.startswith(subprocess.check_output(["seq", str(count)]) + b"\n Performance")


def test_ctrl_c_ends_the_command_and_brings_its_last_words(gavial, ssh):
    script = 'trap "echo last words; exit" TERM; sleep 1000 & echo child $!; wait'
    process = gavial.start(*on_target(ssh, "sh", "-c", script), env=ssh.env)
    child = process.wait_for(r"^child (\d+)")[1]
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 0, process
    assert "last words\n\n Performance" in process.stdout and "status" not in process.stderr
    assert has_ended(child)


def has_ended(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return ") Z " in stat.read()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_command_does_not_outlive_a_killed_gavial(gavial, tcp):
    process = gavial.start(*on_target(tcp, "sh", "-c", "echo pid $$; exec sleep 1000"))
    pid = process.wait_for(r"^pid (\d+)")[1]
    process.stop(signal.SIGKILL)
    wait_until(lambda: has_ended(pid), "the command's end")


def test_record_watches_the_machine_and_keeps_its_folder_if_the_command_is_missing(
        gavial, tcp, load, load_events, cpus):
    record = ["record", "--target", tcp.url, "--on-target", "-E", load_events, "-C", SUM, "-o", "x"]
    totals = Totals(gavial.run(*record, "--", *load.argv("signal", {cpus[1]: 1000})).stdout)
    run = gavial.run(*record, "--", "no-such-program", status=1)
    assert "cannot run no-such-program: No such file" in run.stderr and not run.stdout
    report = gavial.run("report", "--json", "--strict", "x").json()
    assert report["counters"][SUM]["total"] == totals.sum


def test_beside_a_pid_the_command_only_sets_the_duration(gavial, ssh, load, cpus, tmp_path):
    watched = load.hold("fadvise", {cpus[0]: 700})
    script = shlex.join(load.argv("fadvise", {cpus[1]: 50})) + "; exec sleep 1000"
    process = gavial.start(*on_target(ssh, "sh", "-c", script,
                                      flags=["--json", "--pid", watched.pid]), env=ssh.env)
    process.wait_for("^worker")
    watched.go()
    assert process.wait() == 0, process
    assert process.json()["stat"]["events"][0]["count"] == 700

    watched = load.hold("fadvise", {cpus[0]: 700})
    gavial.run(*on_target(ssh, "true", flags=["--pid", watched.pid]), env=ssh.env)


@pytest.mark.parametrize("flags, complaint", [
    ([], "without --allow-command"),
    (["--allow-command", "-S", "yes"], "start it without --system-wide"),
    (["--allow-command", "--protocol", "23"], "runs with --protocol 23"),
])
def test_a_daemon_that_would_run_it_wrongly_refuses(gatord, gavial, tmp_path, flags, complaint):
    run = gavial.run("record", "-o", "x", "--target", gatord.serve(*flags).target, "--on-target",
                     "--only-command", "--", "touch", tmp_path / "ran", status=1)
    assert complaint in run.stderr and not (tmp_path / "ran").exists()


def test_an_account_that_may_only_run_gatord_runs_nothing_else(gatord, gavial, tmp_path):
    forced = stand_in(tmp_path, f"exec {gatord.path} --stdio")
    run = gavial.run(*on_target(forced, "touch", tmp_path / "ran"), env=forced.env, status=1)
    assert "without --allow-command" in run.stderr and not (tmp_path / "ran").exists()
    run = gavial.run("list", "--target", forced.url, "--copy-gatord", env=forced.env, status=1)
    assert "closed the connection" in run.stderr


def test_an_old_daemon_is_named(gatord, gavial, tmp_path):
    (tmp_path / "age.py").write_text(
        "import sys\n"
        "source, sink = sys.stdin.buffer, sys.stdout.buffer\n"
        "piece = source.readline()\n"
        "while piece:\n"
        "    sink.write(piece.replace(b'relays-commands', b'x' * 15)), sink.flush()\n"
        "    piece = source.read(5)\n"
        "    piece += source.read(int.from_bytes(piece[1:], 'little'))\n")
    old = stand_in(tmp_path, f"{gatord.path} --stdio -a | {sys.executable} {tmp_path}/age.py")
    run = gavial.run(*on_target(old, "touch", tmp_path / "ran"), env=old.env, status=1)
    assert "its gatord is too old" in run.stderr and not (tmp_path / "ran").exists()


def test_adb_s_own_complaint_is_shown(gavial, tmp_path):
    adb = stand_in(tmp_path, 'echo "error: no device for $*" >&2; exit 1', "adb")
    run = gavial.run("list", "--target", "adb://[::1]:5/a b", env=adb.env, status=1)
    assert "no device for -s [::1]:5 shell -T '/a b' --stdio" in run.stderr
    run = gavial.run("list", "--target", "adb://", env={"PATH": tmp_path}, status=1)
    assert "cannot run adb" in run.stderr and "Debian: adb" in run.stderr


@pytest.fixture
def binaries(gatord, tmp_path):
    (tmp_path / f"gatord-{BOARD_ARCH}").symlink_to(gatord.path)
    return {"GAVIAL_BOARD_BINARIES": tmp_path}


def test_a_copy_runs_after_one_login_and_under_the_user_s_prefix(gavial, ssh, binaries, tmp_path):
    env = ssh.env | binaries | {"GAVIAL_SSH_GATORD": "VIA=prefix nice /no/such/gatord"}
    run = gavial.run("list", "--target", ssh.url, env=env, status=1)
    assert "has no gatord" in run.stderr and "--copy-gatord" in run.stderr

    (tmp_path / "logins").unlink()
    script = "echo $VIA; ls /proc/$$/fd; readlink /proc/$PPID/exe"
    run = gavial.run(*on_target(ssh, "sh", "-c", script, flags=["--copy-gatord"]), env=env)
    copy = re.match(r"prefix\n0\n1\n2\n(/\S+)/gatord \(deleted\)\n", run.stdout)
    assert copy and not os.path.exists(copy[1]), run
    assert (tmp_path / "logins").read_text() == "\n"


def cramped(tmp_path, *usable):
    """A login with a noisy profile, to a machine whose places are noexec, full or read-only."""
    mounts = {"/run": "noexec", "/dev/shm": "size=64k", "/var/tmp": "ro", "/tmp": "noexec"}
    steps = [f"mount -n -t tmpfs -o {'rw' if place in usable else option} none {place}"
             for place, option in mounts.items()]
    inside = "; ".join([*steps, 'TMPDIR=/nowhere HOME=/proc sh -c "$0"',
                        f"find {' '.join(mounts)} -mindepth 1 >&5"])
    return stand_in(tmp_path, f'echo Welcome; exec unshare --mount sh -c {shlex.quote(inside)} '
                              f'"$command" 5>{tmp_path}/left')


def test_the_copy_goes_where_it_can_run(gavial, binaries, tmp_path):
    login = cramped(tmp_path, "/var/tmp")
    run = gavial.run(*on_target(login, "sh", "-c", "readlink /proc/$PPID/exe",
                                flags=["--copy-gatord"]), env=login.env | binaries)
    assert run.stdout.startswith("/var/tmp/gavial-") and not (tmp_path / "left").read_text()

    login = cramped(tmp_path)
    run = gavial.run("list", "--target", login.url, "--copy-gatord", env=login.env | binaries,
                     status=1)
    assert "has no place for a copy" in run.stderr and not (tmp_path / "left").read_text()


def test_a_link_that_breaks_in_mid_copy_leaves_nothing(gavial, binaries, tmp_path):
    (tmp_path / "place").mkdir()
    login = stand_in(tmp_path, f"dd bs=1000 count=100 2>/dev/null | TMPDIR={tmp_path}/place sh")
    run = gavial.run("list", "--target", login.url, "--copy-gatord", env=login.env | binaries,
                     status=1)
    assert "could not be written" in run.stderr and not os.listdir(tmp_path / "place")


def test_a_missing_or_wrong_binary_is_explained(gavial, tmp_path):
    login = stand_in(tmp_path, "exec sh")
    stand_in(tmp_path, "echo armv7l", "uname")
    env = login.env | {"GAVIAL_BOARD_BINARIES": tmp_path}
    run = gavial.run("list", "--target", login.url, "--copy-gatord", env=env, status=1)
    assert f"no {tmp_path}/gatord-armhf; make one with `scripts/cross-build armhf`" in run.stderr
    (tmp_path / "gatord-armhf").write_bytes(b"\x7fELF" + bytes(100))
    run = gavial.run("list", "--target", login.url, "--copy-gatord", env=env, status=1)
    assert "is not a program for armhf" in run.stderr


BUSY = """
#include <stdio.h>
#include <time.h>
void NAME(void) { for (volatile int i = 0; i < 1000000 + sizeof __func__; i++); }
int main(int argc, char **argv) {
    puts("ready"), fflush(stdout);
    while (argc > 1 || clock() < CLOCKS_PER_SEC / 5) NAME();
}
"""
PROGRAM = "/run/it's $(exit) `exit`\n; exit; \\"


@pytest.fixture
def board(local, ssh, tmp_path):
    """Builds programs into the target's own /run, where the host cannot see them."""
    class Board:
        def start(self, *argv):
            return local.start(tmp_path / "bin/ssh", ssh.url, shlex.join(map(str, argv)))

        def run(self, *argv):
            process = self.start(*argv)
            assert process.wait() == 0, process

        def build(self, function, *flags):
            (tmp_path / "busy.c").write_text(BUSY)
            local.run(need_tool("gcc"), f"-DNAME={function}", *flags, "-o", function, "busy.c")
            return tmp_path / function

        def install(self, source, path):
            self.run("install", "-D", source, path)

    return Board()


def top_symbol(run):
    return run.json()["profile"]["events"][0]["rows"][0]["symbol"]


def logins(tmp_path):
    return len((tmp_path / "logins").read_text())


def test_symbols_are_fetched_once_and_serve_the_saved_capture(gavial, ssh, board, tmp_path):
    board.install(board.build("on_the_board", "-Wl,--build-id=0x" + "ab" * 20), PROGRAM)
    live = ["--target", ssh.url, "--on-target", "--json"]
    run = gavial.run("profile", *live, "--no-fetch", "--", PROGRAM, env=ssh.env)
    assert top_symbol(run) != "on_the_board" and not (tmp_path / "cache").exists()

    gavial.run("record", *live, "--only-command", "-o", "x", "--", PROGRAM, env=ssh.env)
    assert (tmp_path / "cache/symbols" / ("ab" * 20)).read_bytes() == \
        (tmp_path / "on_the_board").read_bytes()
    before = logins(tmp_path)
    assert top_symbol(gavial.run("profile", "--json", "x", env=ssh.env)) == "on_the_board"
    gavial.run("export", "x", "-o", "x.pftrace", "--format", "perfetto", env=ssh.env)
    assert b"on_the_board" in (tmp_path / "x.pftrace").read_bytes() and logins(tmp_path) == before

    # The target's file is gone by the time that it would be fetched.
    run = gavial.run("profile", *live, "--", "sh", "-c", '"$0"; rm "$0"', PROGRAM, env=ssh.env)
    assert top_symbol(run) == "on_the_board"


def test_a_stripped_copy_in_the_cache_hides_no_names(gavial, local, ssh, board):
    built = board.build("not_stripped")
    local.run("strip", "-o", "stripped", built)
    for program in local.folder / "stripped", built:
        board.install(program, "/run/busy")
        run = gavial.run("profile", "--target", ssh.url, "--on-target", "--json", "--", "/run/busy",
                         env=ssh.env)
        assert (top_symbol(run) == "not_stripped") == (program == built)


def test_a_target_with_the_host_s_name_gives_its_own_generated_names(gavial, local, ssh, board):
    (local.folder / "p.c").write_text(JIT)
    local.sh(f"{need_tool('gcc')} -O1 -fno-stack-protector p.c -o p")
    board.run("hostname", os.uname().nodename)
    run = gavial.run("record", "--target", ssh.url, "--on-target", "--only-command", "-o", "x",
                     "--", local.folder / "p", env=ssh.env)
    os.remove(re.search(r"/tmp/perf-\d+\.map", run.stderr)[0])
    assert top_symbol(gavial.run("profile", "--json", "x", env=ssh.env)) == "JS:*turn app.js:1"


def test_a_stripped_program_s_debug_file_is_fetched(gavial, local, ssh, board):
    built = board.build("only_in_the_debug_file")
    local.sh(f"objcopy --only-keep-debug {built} busy.debug; "
             f"objcopy --strip-all --add-gnu-debuglink=busy.debug {built}")
    board.install(built, "/run/bin/busy")
    board.install(built.with_name("busy.debug"), "/run/bin/.debug/busy.debug")
    run = gavial.run("profile", "--target", ssh.url, "--on-target", "--json", "--", "/run/bin/busy",
                     env=ssh.env)
    assert top_symbol(run) == "only_in_the_debug_file"


@pytest.mark.parametrize("build_id, swap, why", [
    ("sha1", "cp /run/other /run/busy", "no longer the one that ran"),
    ("none", "cp /run/other /run/busy", "no longer the one that ran"),
    ("none", "mv /run/other /run/busy", "no longer the one that ran"),
    ("sha1", "rm /run/busy; mkfifo /run/busy", "no such program"),
    ("none", "echo text >/run/busy", "no such program"),
], ids=["other-id", "overwritten", "replaced", "fifo", "text"])
def test_another_file_at_the_path_gives_no_names(gavial, ssh, board, tmp_path, build_id, swap, why):
    board.install(board.build("wrong", f"-Wl,--build-id={build_id}"), "/run/other")
    board.install(board.build("the_right", f"-Wl,--build-id={build_id}"), "/run/busy")
    run = gavial.run("profile", "--target", ssh.url, "--on-target", "--json", "--", "sh", "-c",
                     f"/run/busy; {swap}", env=ssh.env)
    assert top_symbol(run) not in ("wrong", "the_right")
    assert re.search(f"No symbols for /run/busy: .*{why}", run.stderr)
    wrong = (tmp_path / "wrong").read_bytes()
    assert wrong not in [path.read_bytes() for path in tmp_path.glob("cache/symbols/*")]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_process_that_was_already_running_is_named(gavial, ssh, board, build_id):
    board.install(board.build("from_before", f"-Wl,--build-id={build_id}"), "/run/busy")
    pid = int(board.start("sh", "-c", "echo $$; exec /run/busy on").wait_for(r"(\d+)\nready")[1])
    try:
        run = gavial.run("profile", "--target", ssh.url, "--json", "--pid", pid, "--duration", 0.3,
                         "-o", "x", env=ssh.env)
    finally:
        os.kill(pid, signal.SIGKILL)
    assert top_symbol(run) == "from_before"
    assert top_symbol(gavial.run("profile", "--json", "x", env=ssh.env)) == "from_before"
