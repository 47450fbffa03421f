"""Application mode: only the chosen processes and their children are counted, and all of them."""

import os
import re
import shlex
import shutil
import signal

import pytest

from capturing import QUIET, STARTED, status_field, thread_states, wait_until_gone
from harness import need_tool, wait_until
from harness.capture import Capture
from harness.client import DaemonError
from harness.events import CALLS, COLLECTORS, SUM
from harness.programs import Totals
from harness.wire import Response

NOBODY = 65534


@pytest.fixture
def noise(load, local, cpus):
    """Another process fires the same tracepoints all the while."""
    for kind in ("signal", "fadvise"):
        local.start(*load.argv(kind, {cpus[0]: 10**6}, "--sleep-us", 500))


@pytest.fixture
def watch(gatord, load_events):
    """Starts a local capture. Its `result()` waits for the end and gives the capture."""
    def start(*flags, until=STARTED, **options):
        folder = gatord.machine.new_path("app.apc")
        process = gatord.start("-o", folder, *QUIET, "-E", load_events, "-C", f"{SUM},{CALLS}",
                               *flags, **options)
        process.wait_for(until)

        def result():
            assert process.wait() == 0, process
            return Capture.read(folder)

        process.result = result
        return process

    return start


@pytest.mark.parametrize("collector", COLLECTORS)
def test_command_that_forks_and_starts_threads(watch, load, cpus, noise, collector):
    counts = {cpus[0]: 2000, cpus[1]: 1000}
    script = "; ".join(shlex.join(load.argv("signal", counts, *flags))
                       for flags in ([], ["--forks"], ["--main"]))
    process = watch(*COLLECTORS[collector], "-A", "sh", "-c", script)
    capture, totals = process.result(), Totals(process.stdout)
    assert len(totals.tids) == 6
    assert capture.per_thread(SUM) == totals.sum_per_thread
    assert capture.per_cpu(SUM) == totals.sum_per_cpu


def test_inherit_no_counts_the_first_thread_only(watch, load, cpus):
    process = watch("-I", "no", "-A", *load.argv("signal", {cpus[0]: 700, cpus[1]: 900}, "--main"))
    capture = process.result()
    first = next(worker for worker in Totals(process.stdout).workers if worker.count == 700)
    assert capture.per_thread(SUM) == {first.tid: first.sum}


@pytest.mark.parametrize("flags", [[], ["--early"], ["--forks"], ["--forks", "--early"]],
                         ids=["new_threads", "old_threads", "new_children", "old_children"])
def test_attaching_by_pid(watch, load, cpus, noise, flags):
    target = load.hold("signal", {cpus[0]: 2000, cpus[1]: 1000}, *flags)
    process = watch("-i", target.pid)
    totals = target.go()
    assert process.result().per_thread(SUM) == totals.sum_per_thread


@pytest.mark.parametrize("collector", ["pages", "perf"])
def test_attaching_while_threads_and_children_come_and_go(watch, local, noise, tmp_path,
                                                          collector):
    go_file = tmp_path / "go"
    target = local.start(local.programs["churn"], go_file, 100)
    target.wait_for("^ready ")
    process = watch(*COLLECTORS[collector], "-i", target.pid)
    go_file.touch()
    capture = process.result()
    assert target.wait() == 0
    assert capture.per_thread(CALLS) == Totals(target.stdout).count_per_thread
    assert capture.total(CALLS) == 1600 and "WARN" not in process.stderr


def test_target_that_cannot_be_paused_is_reported(watch, local, tmp_path):
    go_file = tmp_path / "go"
    target = local.start(need_tool("strace"), "-f", "-qq", "-e", "trace=none",
                         local.programs["churn"], go_file, 1,
                         env={"ASAN_OPTIONS": "detect_leaks=0"})
    process = watch("-i", target.wait_for(r"^ready (\d+)")[1])
    go_file.touch()
    capture = process.result()
    assert capture.total(CALLS) == 16 or "could not be paused" in process.stderr
    assert target.wait() == 0


def test_several_pids_of_which_one_is_missing(watch, load, local, cpus):
    missing = local.run("true").pid
    targets = [load.hold("signal", {cpu: 1000}) for cpu in cpus]
    process = watch("-i", f"{targets[0].pid},{missing}", "-i", targets[1].pid)
    total = sum(target.go().sum for target in targets)
    assert process.result().total(SUM) == total
    assert f"WARN: There is no process {missing}" in process.stderr


def test_no_pid_exists(gatord, local, tmp_path):
    process = gatord.run("-o", tmp_path / "none.apc", "-i", local.run("true").pid, status=1)
    assert "nothing to capture" in process.stderr and not (tmp_path / "none.apc").exists()


def test_attached_process_runs_on_after_the_capture(watch, load, cpus):
    target = load.hold("signal", {cpus[0]: 10}, "--early")
    assert watch("-i", target.pid).stop() == 0
    assert status_field(target.pid, "TracerPid") == "0"
    assert target.go().count == 10


def test_stopped_process_stays_stopped_and_is_counted_later(watch, load, cpus):
    target = load.hold("signal", {cpus[0]: 1000}, "--early")
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "a stopped target")
    process = watch("-i", target.pid)
    wait_until(lambda: thread_states(target.pid) == {"T"}, "a target that is still stopped")
    target.send_signal(signal.SIGCONT)
    totals = target.go()
    assert process.result().total(SUM) == totals.sum


def test_target_is_not_left_stopped_by_a_daemon_that_is_killed(gatord, load, load_events, cpus,
                                                               tmp_path):
    target = load.hold("signal", [(cpus[0], 1)] * 50, "--early")

    def killed_while_holding():
        process = gatord.start("-o", tmp_path / "killed.apc", "-E", load_events, "-C", SUM,
                               "-i", target.pid)
        held = False
        while not held and process.returncode is None and "Capture started" not in process.stderr:
            held = status_field(target.pid, "State") == "t"
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return held

    wait_until(killed_while_holding, "a kill at the right moment")
    assert target.go().count == 50


def test_waiting_for_a_process(watch, load, cpus, noise, tmp_path):
    program = shutil.copy(load.path, tmp_path / f"a-long-awaited-program-{os.getpid()}")
    process = watch("-Q", program.name, until="^Waiting for")
    load.path = program
    target = load.hold("signal", {cpus[0]: 2000, cpus[1]: 1000}, "--forks", "--early")
    process.wait_for(STARTED)
    totals = target.go()
    assert process.result().per_thread(SUM) == totals.sum_per_thread


def test_host_is_answered_while_the_daemon_waits_for_a_process(gatord):
    client = gatord.serve("-Q", "never-started").connect()
    client.start([], wait=False)
    assert client.receive() == (Response.ACTIVITY_STARTED, b"")
    client.ping()
    assert not client.stop().frames


def test_command_gets_the_callers_surroundings(gatord, local, tmp_path):
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; nice; ls /proc/self/fd; pwd"
    setting = ["sh", "-c", 'ulimit -Sn 500; exec nice -n 3 "$@"', "sh"]
    direct = local.run(*setting, "sh", "-c", script, cwd="/usr")
    captured = local.run(*setting, gatord.path, "-o", tmp_path / "x.apc", *QUIET, "-w", "/usr",
                         "-A", "sh", "-c", script)
    assert captured.stdout.endswith(direct.stdout) and direct.stdout.endswith("/usr\n")


@pytest.mark.parametrize("script, logged", [("exit 7", "exited with status 7"),
                                            ("kill -KILL $$", "was ended by signal 9")])
def test_commands_status_is_only_logged(gatord, script, logged):
    assert logged in gatord.capture(*QUIET, "-A", "sh", "-c", script).process.stderr


def test_command_and_its_children_end_with_the_capture(watch):
    process = watch("-A", "sh", "-c", "(trap '' TERM; echo deaf; exec sleep 600) & "
                                      "echo pids $$ $!; wait")
    process.wait_for("^deaf")
    pids = process.wait_for(r"^pids (\d+) (\d+)").groups()
    assert process.stop() == 0
    for pid in pids:
        wait_until_gone(pid)


def test_whole_machine_capture_can_outlast_its_command(watch, load, cpus):
    process = watch("-S", "yes", "-x", "no", "-A", "true", until="exited with status 0")
    totals = load.fire("signal", {cpus[0]: 1000})
    process.send_signal(signal.SIGINT)
    assert process.result().total(SUM) == totals.sum


def test_hosts_command_runs_as_the_chosen_user(gatord):
    daemon = gatord.serve("-a")
    client = daemon.connect()
    client.start([], capture_command="echo I am $(id -u) $(id -G) in $PWD", capture_user="nobody",
                 capture_working_dir="/usr", stop_gator="yes")
    client.finish()
    assert re.search(f"^I am {NOBODY} {NOBODY} in /usr$", daemon.stdout, re.M)


def test_host_learns_why_its_command_cannot_run(gatord):
    with gatord.serve("-a").connect() as client:
        with pytest.raises(DaemonError, match="nemo: there is no such user"):
            client.start([], capture_command="true", capture_user="nemo")
        assert client.receive() == (Response.DATA, b"")
