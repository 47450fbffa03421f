"""Debian kernels under QEMU's software emulation, and running programs in them."""

import contextlib
import ctypes
import itertools
import select
import shlex
import signal
import socket
import subprocess
from dataclasses import dataclass

import pytest

from . import BUILD, LOADS, SOURCE, TIMEOUT_S, wait_until
from .machine import Machine


@dataclass(frozen=True)
class Guest:
    """The kernel is the one that linux-image-`package` names in the Debian release `suite`."""
    suite: str
    package: str
    kernel_arch: str = "arm64"
    program_arch: str = ""
    cpu: str = "cortex-a53"
    cpus: int = 4
    memory_mb: int = 512
    # One thread emulates all CPUs. With one each, x86 guests crash when the kernel patches a
    # tracepoint under load, and on a busy host CPUs spin for seconds on a lock whose holder waits.
    threads: str = "single"
    options: str = ""
    parameters: str = ""


GUESTS = {
    "arm64-6.1": Guest("bookworm", "arm64"),
    "amd64-6.1": Guest("bookworm", "amd64", "amd64", cpu="qemu64"),
    "arm64-6.12": Guest("bookworm", "6.12-arm64"),
    "armhf-6.1": Guest("bookworm", "arm64", program_arch="armhf"),
    "arm64-5.10": Guest("bullseye", "arm64"),
    "rt-arm64-6.1": Guest("bookworm", "rt-arm64"),
    # This kernel spins without yielding, so a CPU that shared a thread would waste its whole turn.
    "armmp-6.1": Guest("bookworm", "armmp", "armhf", cpu="cortex-a15", cpus=2, threads="multi"),
    "16k-6.12": Guest("trixie", "arm64-16k", cpu="cortex-a76"),
    "66cpus-6.1": Guest("bookworm", "arm64", cpus=66, memory_mb=2048, options="-M gic-version=3"),
    # One instruction takes one nanosecond.
    "icount-6.1": Guest("bookworm", "arm64", cpu="neoverse-n1", options="-icount shift=0",
                        parameters="known_times=1"),
}
EMULATORS = {
    "arm64": ("ttyAMA0", "qemu-system-aarch64 -M virt"),
    "armhf": ("ttyAMA0", "qemu-system-arm -M virt,highmem=off"),
    "amd64": ("ttyS0", "qemu-system-x86_64 -M q35"),
}
# Page-table isolation empties the emulator's TLB at each system call.
PARAMETERS = "quiet panic=-1 oops=panic no_timer_check cryptomgr.notests mitigations=off kpti=0"
# What a test may need of a guest, and the command that succeeds in a guest that has it.
FEATURES = {
    "arm": "uname -m | grep -E '^(aarch64|arm)'",
    "arm64": "[ $(uname -m) = aarch64 ]",
    "x86": "[ $(uname -m) = x86_64 ]",
    "32-bit kernel": "uname -m | grep ^armv7",
    "32-bit programs": "[ $(od -An -tu1 -j4 -N1 /usr/bin/gatord) = 1 ]",
    "64-bit programs": "[ $(od -An -tu1 -j4 -N1 /usr/bin/gatord) = 2 ]",
    # They came in 5.12, and 32-bit kernels do not compile them.
    "bpf atomics": "! uname -rm | grep -E '^5\\.1[01]\\.| armv7'",
    "growing trace pages": "[ -e /sys/kernel/tracing/buffer_subbuf_size_kb ]",
    "ipi events": "[ -d /sys/kernel/tracing/events/ipi/ipi_raise ]",
    "known times": "grep known_times=1 /proc/cmdline",
    "linux 6": "[ $(uname -r | cut -d. -f1) -ge 6 ]",
    "linux 6.12": "uname -r | awk -F. '{ exit $1 * 100 + $2 < 612 }'",
    "lockdown": "grep ^CONFIG_SECURITY_LOCKDOWN_LSM=y /config",
    "machine checks": "[ -e /modules/mce-inject.ko ]",
    "pmu": "ls -d /sys/bus/event_source/devices/armv*",
    "preempt_rt": "[ -e /sys/kernel/realtime ]",
    "test modules": "[ -e /modules/vendor_events.ko ]",
}
AGENT_PORT, DEFAULT_PORT, SPARE_PORTS = 2323, 8080, range(9000, 9008)
PREPARE_TIMEOUT_S, BOOT_TIMEOUT_S = 1500, 300
PR_SET_PDEATHSIG = 1


def in_every_guest(chosen, values):
    """A test's parameters, of which --short runs one in every guest."""
    return [pytest.param(value, marks=[pytest.mark.every_guest] * (value == chosen))
            for value in values]


class VirtualMachine:
    """One boot, unless it `reboots`. It sees the folder `share` under the host's path for it."""

    def __init__(self, name, share, memory_mb=0, parameters="", reboots=False):
        self.name, self.row, self.share = name, GUESTS[name], share
        self.memory_mb, self.parameters = memory_mb or self.row.memory_mb, parameters
        self.reboots = reboots
        self.images = BUILD / "guests" / name
        self.console = share / f"{name}.console"
        self.ports = itertools.cycle(SPARE_PORTS)
        self.qemu = None
        self.prepared = False
        self.features = {}

    @property
    def running(self):
        return self.qemu is not None and self.qemu.poll() is None

    @property
    def boots(self):
        return self.console.read_text(errors="replace").count("agent ready")

    def await_boot(self, number):
        def ready():
            assert self.running, (f"{self.name} did not boot:\n"
                                  + self.console.read_text(errors="replace"))
            return self.boots >= number

        wait_until(ready, f"{self.name} to boot; see {self.console}", BOOT_TIMEOUT_S)

    def boot(self):
        self._prepare()
        self.share.chmod(0o755)
        with contextlib.ExitStack() as held, self.console.open("wb") as console:
            self.addresses = {port: held.enter_context(reserved_address()).getsockname()
                              for port in [AGENT_PORT, DEFAULT_PORT, *SPARE_PORTS]}
            self.qemu = subprocess.Popen(
                self._command(), stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
            self.await_boot(1)

    def power_off(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()

    def _prepare(self):
        row = self.row
        if not self.prepared:
            subprocess.run([SOURCE / "tests/guest/prepare", row.suite, row.package, row.kernel_arch,
                            row.program_arch or row.kernel_arch, self.images],
                           check=True, timeout=PREPARE_TIMEOUT_S)
        self.prepared = True

    def _command(self):
        console, emulator = EMULATORS[self.row.kernel_arch]
        forwards = "".join(f",hostfwd=tcp:{host}:{outer}-10.0.2.15:{inner}"
                           for inner, (host, outer) in self.addresses.items())
        return [*emulator.split(), *self.row.options.split(), "-cpu", self.row.cpu,
                "-accel", f"tcg,thread={self.row.threads}", "-smp", str(self.row.cpus),
                "-m", str(self.memory_mb), "-nodefaults",
                "-display", "none", "-serial", "stdio", *["-no-reboot"] * (not self.reboots),
                "-kernel", self.images / "vmlinuz", "-initrd", self.images / "initrd",
                "-append", f"console={console} {PARAMETERS} share={self.share} "
                           f"{self.row.parameters} {self.parameters}",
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

    def __init__(self, vm, folder):
        super().__init__(folder)
        self.vm, self.name = vm, vm.name
        self.cpus = list(range(vm.row.cpus))
        self.undo = []
        folder.chmod(0o777)

    def has(self, feature):
        """Asks the running guest about one of FEATURES."""
        if feature not in self.vm.features:
            answer = self.run("sh", "-c", FEATURES[feature], status=None)
            self.vm.features[feature] = answer.returncode == 0
        return self.vm.features[feature]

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

    def panic(self):
        """Crashes a guest that reboots, and waits until it is back. Its memory is kept."""
        boots, go_file = self.vm.boots, self.new_path("go")
        self.start("sh", "-c", f"until [ -e {quote(go_file)} ]; do usleep 20000; done; "
                               "echo c >/proc/sysrq-trigger")
        go_file.touch()
        self.vm.await_boot(boots + 1)
        for process in self.processes:
            process.handle.socket.close()
        self.processes, self.undo = [], []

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
