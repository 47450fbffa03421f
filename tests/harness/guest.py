"""Debian kernels under QEMU's software emulation, and running programs in them."""

import contextlib
import ctypes
import itertools
import select
import shlex
import signal
import socket
import subprocess
from collections import namedtuple

from . import BUILD, LOADS, SOURCE, TIMEOUT_S, wait_until
from .machine import Machine

Kind = namedtuple("Kind", "kernel_arch version arch")
GUESTS = {
    "arm64-6.1": Kind("arm64", "6.1", "arm64"),
    "arm64-6.12": Kind("arm64", "6.12", "arm64"),
    "armhf-6.1": Kind("arm64", "6.1", "armhf"),
    "amd64-6.1": Kind("amd64", "6.1", "amd64"),
}
# One thread emulates all CPUs. With one each, x86 guests crash when the kernel patches a
# tracepoint under load, and on a busy host CPUs spin for seconds on a lock whose holder is waiting.
ACCELERATOR = "tcg,thread=single"
EMULATORS = {
    "arm64": ("ttyAMA0", "qemu-system-aarch64 -M virt -cpu cortex-a53"),
    "amd64": ("ttyS0", "qemu-system-x86_64 -M q35 -cpu qemu64"),
}
# Page-table isolation empties the emulator's TLB at each system call.
PARAMETERS = "quiet panic=-1 oops=panic no_timer_check cryptomgr.notests mitigations=off kpti=0"
CPUS = 4
AGENT_PORT, DEFAULT_PORT, SPARE_PORTS = 2323, 8080, range(9000, 9008)
PREPARE_TIMEOUT_S, BOOT_TIMEOUT_S = 1500, 300
PR_SET_PDEATHSIG = 1


class VirtualMachine:
    """One boot. The guest sees the folder `share` under the same path as the host does."""

    def __init__(self, name, share, memory_mb=512, parameters=""):
        self.name, self.share = name, share
        self.memory_mb, self.parameters = memory_mb, parameters
        self.images = BUILD / "guests" / name
        self.console = share / f"{name}.console"
        self.ports = itertools.cycle(SPARE_PORTS)
        self.qemu = None
        subprocess.run([SOURCE / "tests/guest/prepare", *GUESTS[name], self.images], check=True,
                       timeout=PREPARE_TIMEOUT_S)

    @property
    def running(self):
        return self.qemu is not None and self.qemu.poll() is None

    def boot(self):
        def ready():
            text = self.console.read_text(errors="replace")
            assert self.running, f"{self.name} did not boot:\n{text}"
            return "agent ready" in text

        self.share.chmod(0o755)
        with contextlib.ExitStack() as held, self.console.open("wb") as console:
            self.addresses = {port: held.enter_context(reserved_address()).getsockname()
                              for port in [AGENT_PORT, DEFAULT_PORT, *SPARE_PORTS]}
            self.qemu = subprocess.Popen(
                self._command(), stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
            wait_until(ready, f"{self.name} to boot; see {self.console}", BOOT_TIMEOUT_S)

    def power_off(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()

    def _command(self):
        console, emulator = EMULATORS[GUESTS[self.name].kernel_arch]
        forwards = "".join(f",hostfwd=tcp:{host}:{outer}-10.0.2.15:{inner}"
                           for inner, (host, outer) in self.addresses.items())
        return [*emulator.split(), "-accel", ACCELERATOR, "-smp", str(CPUS),
                "-m", str(self.memory_mb), "-nodefaults",
                "-display", "none", "-serial", "stdio", "-no-reboot",
                "-kernel", self.images / "vmlinuz", "-initrd", self.images / "initrd",
                "-append", f"console={console} {PARAMETERS} share={self.share} {self.parameters}",
                "-virtfs", f"local,path={self.share},mount_tag=share,security_model=none",
                "-device", "virtio-net-pci,netdev=net,romfile=",
                "-netdev", f"user,id=net,restrict=on,ipv6=off{forwards}"]


def reserved_address():
    """While this socket is open, the kernel gives its port to nobody, but QEMU may listen on it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder


class RemoteHandle:
    """A process in the guest, through tests/guest/agent.c."""

    def __init__(self, address, user, script):
        self.socket = socket.create_connection(address, TIMEOUT_S)
        self.socket.sendall(f"{user} {script}\0".encode())
        self.status = None
        self.pid = self._number()

    def _number(self):
        line = b""
        while not line.endswith(b"\n"):
            byte = self.socket.recv(1)
            if not byte:
                raise ConnectionError("the guest has gone")
            line += byte
        return int(line)

    def poll(self):
        if self.status is None and select.select([self.socket], [], [], 0)[0]:
            self.status = self._number()
        return self.status

    def send_signal(self, number):
        if self.poll() is None:
            self.socket.sendall(bytes([number]))

    def kill_group(self):
        if self.socket.fileno() >= 0:
            self.socket.shutdown(socket.SHUT_WR)
            if self.status is None:
                self.status = self._number()
            self.socket.close()


class GuestMachine(Machine):
    programs = {name: f"/usr/bin/{name}" for name in ["gatord", *LOADS]}
    cpus = list(range(CPUS))

    def __init__(self, vm, folder):
        super().__init__(folder)
        self.vm, self.name = vm, vm.name
        self.undo = []
        folder.chmod(0o777)

    def read(self, path):
        return self.run("cat", path).stdout

    def write(self, path, value):
        self.sh(write_command(path, value))

    def set(self, path, value):
        self.undo.append(write_command(path, self.read(path).strip()))
        self.write(path, value)

    def insmod(self, name):
        self.run("insmod", f"/modules/{name}.ko")
        self.undo.append(f"[ ! -d /sys/module/{name.replace('-', '_')} ] || rmmod {name}")

    def inject_mce(self, cpu):
        """A corrected memory error. Writing the bank's number is what fires it."""
        self.sh(f"""[ -d /sys/module/mce_inject ] || insmod /modules/mce-inject.ko
            cd /sys/kernel/debug/mce-inject
            echo sw >flags; echo {cpu} >cpu; echo 0x9c00000000000090 >status; echo 1 >bank""")

    def new_port(self):
        port = next(self.vm.ports)
        return port, self.vm.addresses[port]

    def close(self):
        try:
            super().close()
        finally:
            if self.undo:
                self.sh("\n".join(reversed(self.undo)))

    def _spawn(self, argv, stdout_path, stderr_path, cwd, env=None, user=0):
        for path in stdout_path, stderr_path:
            path.chmod(0o666)
        exports = "".join(f"export {name}={quote(value)}; " for name, value in (env or {}).items())
        script = (f"exec </dev/null >>{quote(stdout_path)} 2>>{quote(stderr_path)}; "
                  f"{exports}cd {quote(cwd)} && exec {shlex.join(argv)}")
        return RemoteHandle(self.vm.addresses[AGENT_PORT], user, script)

    def _kill_group(self, process):
        process.handle.kill_group()


def quote(value):
    return shlex.quote(str(value))


def write_command(path, value):
    return f"printf '%s\\n' {quote(value)} >{quote(path)}"
