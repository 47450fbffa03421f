"""gavial list and record with the real daemon, and report on what they save."""

import os
import pty
import select
import shutil
import signal
import subprocess
import time

import pytest

from harness import TIMEOUT_S, wait_until
from harness.capture import Capture
from harness.events import CALLS, COLLECTORS, SUM, SUM_EVENT, write_events
from harness.programs import Totals
from harness.remote import start_sshd


def counter_in(gavial, folder, name=SUM):
    return gavial.run("report", "--json", "--strict", folder).json()["counters"][name]


def assert_exact(counter, totals):
    threads = counter["series"][0]["threads"]
    assert counter["total"] == totals.sum
    assert {cpu: n for cpu, n in enumerate(counter["per_cpu"]) if n} == totals.sum_per_cpu
    assert {t["tid"]: t["total"] for t in threads if t["total"]} == totals.sum_per_thread


@pytest.fixture
def record(gavial, load, cpus):
    """Records the signal load as COMMAND into x.apc, and returns the load's totals."""
    def run(*args, **options):
        command = load.argv("signal", {cpus[0]: 2000, cpus[1]: 1000})
        return Totals(gavial.run("record", "-o", "x", *args, "--", *command, **options).stdout)

    return run


@pytest.mark.parametrize("collector", COLLECTORS)
def test_private_daemon(gavial, record, load_events, tracing, tmp_path, collector):
    totals = record("-E", load_events, "-C", SUM, *COLLECTORS[collector])
    counter = counter_in(gavial, "x")
    assert_exact(counter, totals)
    assert {thread["name"] for thread in counter["series"][0]["threads"]} == {"load"}

    as_streamline_reads_it = Capture.read(tmp_path / "x.apc")
    assert as_streamline_reads_it.total(SUM) == totals.sum
    assert "tracepoint" not in as_streamline_reads_it.events.find(f".//*[@counter='{SUM}']").attrib


@pytest.mark.parametrize("daemon_flags, flags, form", [
    ([], [], SUM_EVENT),
    (["--protocol", "23"], [], SUM_EVENT),
    (["--forward-raw"], [], SUM_EVENT),
    (["--forward-raw"], ["-f", "yes"], None),
    (["--forward-raw"], ["-f", "no"], None),
], ids="evaluated protocol-23 raw-perf raw-pages raw-text".split())
def test_over_tcp(gatord, gavial, record, tmp_path, daemon_flags, flags, form):
    regex_only = dict(counter=SUM, enable=SUM_EVENT["tracepoint"], regex=SUM_EVENT["regex"])
    daemon = gatord.serve("-E", write_events(tmp_path / "e.xml", form or regex_only), *daemon_flags)
    totals = record("--target", daemon.target, "-C", SUM, *flags)
    assert_exact(counter_in(gavial, "x"), totals)


def test_definitions_travel_only_to_a_daemon_that_allows_them(gatord, gavial, record, load_events):
    strict = gatord.serve()
    run = gavial.run("list", "--target", strict.target, "-E", load_events, status=1)
    assert "--allow-definitions" in run.stderr and load_events.name in run.stderr
    strict.stop()

    target = gatord.serve("--allow-definitions").target
    totals = record("--target", target, "-E", load_events.parent, "-C", SUM)
    assert_exact(counter_in(gavial, "x"), totals)


@pytest.fixture
def ssh(local):
    return start_sshd(local)


def test_over_ssh(gatord, gavial, record, load_events, ssh, tmp_path):
    url, env = ssh
    awkward = tmp_path / "it's $HOME; gatord"
    awkward.symlink_to(gatord.path)
    totals = record("--target", url + str(awkward), "-E", load_events, "-C", SUM, env=env)
    assert_exact(counter_in(gavial, "x"), totals)

    run = gavial.run("list", "--target", url + "/no/such/gatord", env=env, status=1)
    assert "has no gatord" in run.stderr and "/no/such/gatord" in run.stderr


@pytest.mark.parametrize("through", ["private", "ssh"])
def test_ctrl_c_ends_the_capture_and_not_the_daemon(gatord, gavial, load, load_events, cpus,
                                                    tmp_path, request, through):
    target, env = [], {}
    if through == "ssh":
        url, env = request.getfixturevalue("ssh")
        target, env = ["--target", url], env | {"GAVIAL_SSH_GATORD": f"nice {gatord.path}"}
    process = gavial.start("record", *target, "-E", load_events, "-C", SUM, "-o", "x", env=env)
    wait_until((tmp_path / "x.apc").exists, lambda: f"a capture from {process}")
    totals = load.fire("signal", {cpus[1]: 1000})
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 0, process
    assert process.stdout.endswith("Complete: nothing was lost.\n")
    assert_exact(counter_in(gavial, "x"), totals)


def test_ending_gavial_at_a_password_prompt_leaves_no_ssh(gavial, tmp_path):
    asking = tmp_path / "ssh"
    asking.write_text("#!/bin/sh\nexec 3<>alive\ntouch asking\nexec sleep 1000\n")
    asking.chmod(0o755)
    os.mkfifo(tmp_path / "alive")
    with open(os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)) as alive:
        process = gavial.start("list", "--target", "ssh://127.0.0.1",
                               env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
        wait_until((tmp_path / "asking").exists, "the stand-in for ssh")
        process.stop(signal.SIGTERM)
        assert select.select([alive], [], [], TIMEOUT_S)[0]


def test_the_folder_is_readable_while_recording_and_after_a_kill(gavial, load, load_events, cpus,
                                                                 tracing, tmp_path):
    process = gavial.start("record", "-E", load_events, "-C", SUM, "-o", "x")
    wait_until((tmp_path / "x.apc").exists, lambda: f"a capture from {process}")
    totals = load.fire("signal", {cpus[0]: 1000})

    def has_it_all():
        report = gavial.run("report", "--json", "x").json()
        assert report["verdict"]["ended_early"]
        return report["counters"][SUM]["total"] == totals.sum

    wait_until(has_it_all, "the load's total in the folder")
    assert tracing.instances()
    process.stop(signal.SIGKILL)
    assert has_it_all()
    wait_until(lambda: not tracing.instances(), "the private daemon to clean up")


def test_an_overflow_is_in_the_verdict(gatord, gavial, load, load_events, cpus, tmp_path):
    daemon = gatord.serve("-E", load_events, "--collector", "ftrace")
    process = gavial.start("record", "--target", daemon.target, "--timeout", "10m", "--strict",
                           "-C", CALLS, "--scheduler-trace", "no", "-o", "x")
    wait_until((tmp_path / "x.apc").exists, lambda: f"a capture from {process}")
    os.killpg(daemon.pid, signal.SIGSTOP)
    totals = load.fire("fadvise", {cpus[1]: 1000000})
    os.killpg(daemon.pid, signal.SIGCONT)
    assert process.stop() == 3 and "INCOMPLETE" in process.stdout

    report = gavial.run("report", "--json", "x").json()
    received = report["counters"][CALLS]["per_cpu"][cpus[1]]
    lost = report["verdict"]["lost_events_per_cpu"][cpus[1]]
    # What other programs fired meanwhile is among the lost too.
    assert received < totals.count <= received + lost < totals.count * 1.01
    assert lost == report["counters"]["Capture_lost_events"]["per_cpu"][cpus[1]]
    assert f"CPU {cpus[1]}: {lost:,}" in gavial.run("report", "x").stdout


def test_a_full_disk_ends_the_recording_readably(local, gavial, load, load_events, cpus, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    local.run("mount", "-t", "tmpfs", "-o", "size=512k", "none", disk)
    try:
        run = gavial.run("record", "-E", load_events, "-C", SUM, "--resolution", "0",
                         "--scheduler-trace", "no", "-o", disk / "x", "--",
                         *load.argv("signal", {cpus[0]: 200000}), status=1)
        assert "No space left" in run.stderr
        report = gavial.run("report", "--json", disk / "x").json()
        assert report["verdict"]["ended_early"] and report["counters"][SUM]["total"] > 0
    finally:
        local.run("umount", disk)


def test_only_command_leaves_other_processes_out(gavial, load, load_events, cpus, tmp_path):
    other = load.hold("signal", {cpus[0]: 500})
    mine = " ".join(load.argv("signal", {cpus[1]: 300}))
    process = gavial.start("record", "--only-command", "-E", load_events, "-C", SUM, "-o", "x",
                           "--", "sh", "-c", f"{mine}; until [ -e done ]; do sleep 0.01; done")
    process.wait_for("^worker ")
    other.go()
    (tmp_path / "done").touch()
    assert process.wait() == 0, process
    assert_exact(counter_in(gavial, "x"), Totals(process.stdout))


def test_the_commands_output_and_status_stay_apart_from_json(gavial):
    run = gavial.run("record", "--json", "-C", "Linux_net_rx", "-o", "x", "--",
                     "sh", "-c", "echo hello; exit 7")
    assert (run.json()["folder"], run.json()["command_status"]) == ("x.apc", 7)
    assert "hello" in run.stderr and "exited with status 7" in run.stderr


def test_the_status_is_saved_if_the_daemon_sees_the_end_first(gavial):
    process = gavial.start("record", "--only-command", "-C", "Linux_net_rx", "-o", "x",
                           "--scheduler-trace", "no", "--",
                           "sh", "-c", "kill -STOP $PPID; echo stopped; exit 7")
    process.wait_for("^stopped")
    time.sleep(0.5)
    os.kill(process.pid, signal.SIGCONT)
    assert process.wait() == 0, process
    assert gavial.run("report", "--json", "x").json()["capture"]["command_status"] == 7


def test_duration_ends_the_capture_and_the_command(gavial):
    run = gavial.run("record", "--json", "-C", "Linux_net_rx", "-o", "x", "--duration", "200ms",
                     "--", "sh", "-c", "echo $$; exec sleep 1000")
    assert run.json()["capture"]["duration_ns"] >= 199 * 10**6
    assert not os.path.exists(f"/proc/{run.stderr.split()[0]}")


@pytest.mark.parametrize("args, complaint", [
    (["-C", "Linux_net_rxx"], "did you mean Linux_net_rx?"),
    (["-C", "Linux_net_tx", "--", "./missing"], "cannot run ./missing"),
    (["-E", "missing.xml"], "missing.xml"),
], ids=["counter", "command", "events"])
def test_a_mistake_leaves_the_old_capture(gavial, args, complaint):
    gavial.run("record", "-C", "Linux_net_rx", "-o", "x", "--", "true")
    assert complaint in gavial.run("record", "-o", "x", *args, status=1).stderr
    assert counter_in(gavial, "x", "Linux_net_rx")["class"] == "delta"


def test_progress_is_shown_on_a_terminal(gavial, tmp_path):
    ours, theirs = pty.openpty()
    with subprocess.Popen([gavial.path, "record", "-C", "Linux_net_rx", "-o", tmp_path / "x"],
                          stderr=theirs, stdout=subprocess.PIPE,
                          env=os.environ | {"TERM": "xterm"}) as process:
        shown = b""
        while b"Ctrl-C stops" not in shown and select.select([ours], [], [], TIMEOUT_S)[0]:
            shown += os.read(ours, 4096)
        process.terminate()
        assert b"Recording" not in process.stdout.read()
    os.close(ours)
    os.close(theirs)
    assert b"\r\033[KRecording: " in shown and process.returncode == 0


def test_gatord_is_found_beside_gavial_or_on_path(local, gatord, gavial, tmp_path):
    alone = shutil.copy(gavial.path, tmp_path / "gavial")
    run = local.run(alone, "list", env={"PATH": tmp_path}, status=1)
    assert "neither beside gavial nor on PATH" in run.stderr
    run = local.run(alone, "list", "--names", "net_rx", env={"PATH": gatord.path.parent})
    assert "Linux_net_rx" in run.stdout.split()


def test_list_has_counters_tracepoints_and_what_is_wrong(gavial, tmp_path):
    events = write_events(tmp_path / "e.xml", SUM_EVENT | dict(counter="ftrace_signal_good"),
                          SUM_EVENT | dict(counter="ftrace_signal_bad", arg="erno"))
    listing = gavial.run("list", "--json", "--all", "-E", events, "SIGNAL").json()
    counters = {entry["counter"]: entry for entry in listing["counters"]}
    assert counters["ftrace_signal_good"]["available"]
    assert "erno" in counters["ftrace_signal_bad"]["why_unavailable"]
    assert any("e.xml" in warning for warning in listing["warnings"])
    fields = {t["tracepoint"]: t["fields"] for t in listing["tracepoints"]}
    assert dict(name="errno", type="int", size=4, signed=True) in fields["signal/signal_generate"]

    text = gavial.run("list", "-v", "-E", events, "*signal_g*").stdout
    assert "ftrace_signal_good" in text and "ftrace_signal_bad" not in text
    assert "int sig, int errno" in text
    assert "nothing matches" in gavial.run("list", "no-such-thing", status=1).stderr
