"""Boards that are reached through a real adbd or ssh server. adbd asks for no key: guests only."""

import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, SOURCE, wait_until
from harness.client import Client, DaemonError
from harness.events import SUM
from harness.programs import Totals
from harness.remote import AWKWARD_WORDS, adb_login, make_key, ssh_login

pytestmark = pytest.mark.needs("arm64", "64-bit programs", "linux 6")
SHELL_UID = 2000


@pytest.fixture(scope="session")
def fetched(tmp_path_factory):
    folder = subprocess.check_output([SOURCE / "tests/guest/fetch-logins", "arm64"], text=True)
    return shutil.copytree(folder.strip(), tmp_path_factory.getbasetemp() / "logins")


@pytest.fixture
def logins(guest, fetched):
    """The folder of the servers' programs."""
    guest.sh(f"ln -s {fetched}/lib /lib")
    guest.undo.append("rm /lib")
    return fetched / "bin"


@pytest.fixture
def no_gatord(guest, tmp_path):
    """Takes the guest's away. Gives the environment in which gavial finds one to copy."""
    guest.sh("mv /usr/bin/gatord /gatord.away")
    guest.undo.append("mv /gatord.away /usr/bin/gatord")
    (tmp_path / "gatord-arm64").symlink_to(BUILD / "guests/programs-arm64/gatord")
    return {"GAVIAL_BOARD_BINARIES": tmp_path}


def await_listener(guest, server, port):
    wait_until(lambda: f":{port} " in guest.sh("netstat -ltn"), lambda: f"{server}")


@pytest.fixture
def adb(guest, local, logins):
    def start(user=0, path="/usr/bin:/bin"):
        port, address = guest.new_port()
        server = guest.start(logins / "adbd", env={"ADBD_PORT": port, "PATH": path}, user=user)
        await_listener(guest, server, port)
        return adb_login(local, address)

    return start


@pytest.fixture
def ssh(guest, local, logins):
    key, (port, address) = make_key(local, "key"), guest.new_port()
    host_key = guest.sh(f"mkdir -m 700 /run/ssh; cp {key}.pub /run/ssh/authorized_keys; "
                        f"{logins}/dropbearkey -t ed25519 -f /run/ssh/key")
    guest.undo.append("rm -r /run/ssh")
    server = guest.start(logins / "dropbear", "-FEs", "-r", "/run/ssh/key", "-D", "/run/ssh",
                         "-P", "/run/ssh/pid", "-p", port)
    await_listener(guest, server, port)
    return ssh_login(local, address[1], key, re.search(r"ssh-ed25519 \S+", host_key)[0])


def check_stat(gavial, login, load, cpus, *flags, env={}):
    """Exact totals, the command's words and status, and both of its outputs."""
    script = shlex.join(load.argv("signal", {cpus[0]: 2000, cpus[1]: 1000})) + \
        r' >&2; printf "%s\0" "$@"; exit 3'
    run = gavial.run("stat", "--target", login.url, "--on-target", "--strict", "--per-cpu", *flags,
                     "-e", "signal:signal_generate", "--filter", "errno != 0",
                     "--", "sh", "-c", script, "sh", *AWKWARD_WORDS, env=login.env | env)
    output, table = run.stdout_path.read_bytes().rsplit(b"\0", 1)
    counts = {int(cpu): int(count.replace(",", ""))
              for cpu, count in re.findall(r"^CPU(\d+) +([\d,]+) ", table.decode(errors="replace"),
                                           re.M) if count != "0"}
    assert counts == Totals(run.stderr).count_per_cpu == {cpus[0]: 2000, cpus[1]: 1000}
    assert output.split(b"\0") == list(map(os.fsencode, AWKWARD_WORDS))
    assert "sh exited with status 3" in run.stderr


def check_profile(gavial, login, load, cpus, *flags, env={}):
    run = gavial.run("profile", "--target", login.url, "--on-target", "--folded", *flags, "--",
                     *load.argv("spin", {cpus[0]: 300}), env=login.env | env)
    assert re.search(r";load_spin[; ]", run.stdout), run


def traces_of_a_copy(guest):
    return guest.sh("ls -d /tmp/gavial-* /run/gavial-* 2>/dev/null; pidof gatord-main; "
                    "ls /sys/kernel/tracing/instances".replace(";", " || :;"))


def test_adb(gavial, adb, load, cpus):
    login = adb()
    check_stat(gavial, login, load, cpus)

    process = gavial.start("softirqs", "--target", "adb://", "--on-target", "--", "sh", "-c",
                           'trap "echo last words; exit" TERM; echo ready; sleep 1000 & wait',
                           env=login.env)
    process.wait_for("^ready")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 0 and re.search("last words.*SOFTIRQ", process.stdout, re.S), process


def test_adb_to_android_s_shell_and_no_gatord(guest, gavial, adb, logins, no_gatord, load, cpus):
    guest.sh(f"mkdir /run/system; cd /run/system; cp {logins}/mksh sh; cp {logins}/toybox .; "
             "for name in $(./toybox); do [ -e $name ] || ln -s toybox $name; done")
    guest.undo.append("rm -r /run/system")
    login = adb(path="/run/system")
    run = gavial.run("list", "--target", login.url, env=login.env, status=1)
    assert "has no gatord" in run.stderr and "--copy-gatord" in run.stderr
    check_profile(gavial, login, load, cpus, "--copy-gatord", env=no_gatord)
    assert not traces_of_a_copy(guest)


def test_ssh_to_busybox_with_no_gatord_and_a_noexec_tmp(guest, gavial, ssh, no_gatord, load, cpus):
    # The share may lie under /tmp, and must stay in sight.
    guest.sh("mount -o rbind /tmp /tmp; mount -o remount,bind,noexec /tmp")
    guest.undo.append("umount -l /tmp")
    run = gavial.run("list", "--target", ssh.url, env=ssh.env, status=1)
    assert "has no gatord" in run.stderr and "--copy-gatord" in run.stderr
    check_stat(gavial, ssh, load, cpus, "--copy-gatord", env=no_gatord)

    process = gavial.start("profile", "--target", ssh.url, "--on-target", "--copy-gatord", "--",
                           "sh", "-c", "readlink /proc/$PPID/exe; exec sleep 1000",
                           env=ssh.env | no_gatord)
    process.wait_for(r"^/run/gavial-\w+/gatord \(deleted\)")
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not traces_of_a_copy(guest), lambda: traces_of_a_copy(guest))


def test_symbols_from_busybox(gavial, ssh, load, cpus):
    check_profile(gavial, ssh, load, cpus)


def test_streamline_s_way_through_adb_forward(local, gatord, adb, load, load_events, cpus):
    login = adb(user=SHELL_UID)
    port = local.run("adb", "forward", "tcp:0", "localabstract:streamline-data", env=login.env)
    address = ("127.0.0.1", int(port.stdout))
    flags = ["-p", "uds", "-c", gatord.machine.folder / "configuration.xml", "-E", load_events]

    daemon = gatord.start(*flags)
    daemon.wait_for("^Gator ready$")
    with Client(address) as client, pytest.raises(DaemonError, match=f"--allow-uid {SHELL_UID}"):
        client.ping()
    daemon.stop()

    gatord.start(*flags, "--allow-uid", SHELL_UID).wait_for("^Gator ready$")
    client = Client(address)
    client.start([SUM])
    totals = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    assert client.stop().per_cpu(SUM) == totals.sum_per_cpu
