"""The ways in to a target: ssh and adb. Each gives gavial's flags and environment."""

import os
from collections import namedtuple

from . import need_tool, wait_until
from .guest import reserved_address

Login = namedtuple("Login", "url env")
# What --copy-gatord calls this machine.
BOARD_ARCH = {"x86_64": "x86-64", "aarch64": "arm64", "armv7l": "armhf"}.get(os.uname().machine,
                                                                             os.uname().machine)
# Every byte but NUL, and what a shell, XML or an option parser would change.
AWKWARD_WORDS = ["", " ", "a b", "'", '"', "$HOME `id` $(id)", "*", "\\", "%41%", "<a>&amp;]]>",
                 "\r\n\t", "--", "--json", os.fsdecode(bytes(range(1, 256))), ""]


def make_key(local, name):
    path = local.folder / name
    local.run(need_tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path


def ssh_login(local, port, key, host_key):
    """`host_key` is the text of the server's public key."""
    folder = local.folder
    (folder / "known").write_text(f"[127.0.0.1]:{port} {host_key}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {key}\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
        f"UserKnownHostsFile {folder}/known\nKexAlgorithms curve25519-sha256\n")
    wrapper = folder / "bin/ssh"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\necho >>{folder}/logins\n'
                       f'exec {need_tool("ssh")} -F {folder}/ssh_config "$@"\n')
    wrapper.chmod(0o755)
    return Login(f"ssh://root@127.0.0.1:{port}", {"PATH": f"{wrapper.parent}:{os.environ['PATH']}",
                                                  "GAVIAL_CACHE": folder / "cache"})


def start_sshd(local):
    """On loopback, as a machine called `board` that has a /run of its own."""
    key, host_key, (port, _) = make_key(local, "key"), make_key(local, "host-key"), local.new_port()
    (local.folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {host_key}\nAuthorizedKeysFile {key}.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nUsePAM no\n")
    script = ("mount -t tmpfs none /run && mkdir -m 755 /run/sshd && hostname board && "
              'exec "$0" -D -e -f sshd_config')
    local.start("unshare", "--mount", "--uts", "sh", "-c", script,
                need_tool("sshd")).wait_for("listening")
    return ssh_login(local, port, key, local.read(f"{host_key}.pub"))


def adb_login(local, address):
    """Starts an adb server that knows this one device, and looks for no other."""
    with reserved_address() as holder:
        env = {"ADB_SERVER_SOCKET": f"tcp:{holder.getsockname()[1]}", "HOME": local.folder,
               "TMPDIR": local.folder, "ADB_EMU": 0, "ADB_USB": 0, "ADB_MDNS": 0,
               "GAVIAL_CACHE": local.folder / "cache"}
        server = local.start(need_tool("adb"), "server", "nodaemon", env=env)
        # A client that came too early would start a server of its own.
        wait_until(lambda: local.sh(f"ss -Hltn sport = {holder.getsockname()[1]}"),
                   lambda: f"{server}")
    serial = "%s:%d" % address
    assert "connected to" in local.run("adb", "connect", serial, env=env).stdout
    local.run("adb", "wait-for-device", env=env)
    return Login(f"adb://{serial}", env)
