"""Running programs, alike on this machine and in a guest."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from . import BUILD, LOADS, TIMEOUT_S, wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


class Process:
    """A started program. Its output goes to files, so it never blocks on a pipe.

    `handle` has the `pid`, `poll` and `send_signal` of a subprocess.Popen.
    """

    def __init__(self, argv, handle, stdout_path, stderr_path):
        self.argv, self.handle, self.pid = argv, handle, handle.pid
        self.stdout_path, self.stderr_path = stdout_path, stderr_path

    def __repr__(self):
        return (f"{' '.join(self.argv)} (status {self.returncode})\n"
                f"stdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-4000:]}")

    @property
    def stdout(self):
        return self.stdout_path.read_text(errors="replace")

    @property
    def stderr(self):
        return self.stderr_path.read_text(errors="replace")

    @property
    def returncode(self):
        """None while it runs; minus the signal if one killed it."""
        return self.handle.poll()

    def json(self):
        return json.loads(self.stdout)

    def send_signal(self, number):
        self.handle.send_signal(number)

    def wait(self, timeout=TIMEOUT_S):
        wait_until(lambda: self.returncode is not None, lambda: f"the end of {self}", timeout)
        return self.returncode

    def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return self.wait()

    def wait_for(self, pattern, timeout=TIMEOUT_S):
        """Waits for a regex to match the output, on either stream, and returns the match."""
        def found():
            ended = self.returncode is not None
            match = re.search(pattern, self.stdout + self.stderr, re.M)
            assert match or not ended, f"{pattern!r} never came from {self}"
            return match

        return wait_until(found, lambda: f"{pattern!r} from {self}", timeout)


class Machine:
    """Runs one test's programs, and ends those that are left. `folder` is the test's own."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self._serial = itertools.count()

    def new_path(self, name):
        return self.folder / f"{next(self._serial)}-{name}"

    def start(self, *argv, **options):
        """Options are `env` (added to the usual one), `cwd` and `user` (a number)."""
        argv = [str(word) for word in argv]
        outputs = [self.new_path(f"{Path(argv[0]).name}.{name}") for name in ("out", "err")]
        for path in outputs:
            path.touch()
        handle = self._spawn(argv, *outputs, **{"cwd": self.folder} | options)
        self.processes.append(Process(argv, handle, *outputs))
        return self.processes[-1]

    def run(self, *argv, status=0, timeout=TIMEOUT_S, **options):
        """Runs to the end and checks the exit status, unless `status` is None."""
        process = self.start(*argv, **options)
        process.wait(timeout)
        assert status in (None, process.returncode), process
        return process

    def sh(self, script, **options):
        """Returns the output of a shell script, which must succeed."""
        return self.run("sh", "-ec", script, **options).stdout

    def close(self):
        running = [process for process in self.processes if process.returncode is None]
        for process in running:
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGTERM)
        for process in running:
            with contextlib.suppress(TimeoutError):
                process.wait(10)
        for process in self.processes:
            self._kill_group(process)
            process.wait()
        for process in self.processes:
            assert not SANITIZER_REPORT.search(process.stderr), process.stderr


class LocalMachine(Machine):
    programs = ({name: BUILD / name for name in ("gatord", "gavial")}
                | {name: BUILD / "tests" / name for name in LOADS})
    # The tests have a network namespace to themselves, and the kernel gives connections only ports
    # from 32768 up. One of those can be free on 127.0.0.1 and still be in use on another address.
    ports = itertools.count(20000)

    @property
    def cpus(self):
        return sorted(os.sched_getaffinity(0))

    def read(self, path):
        return Path(path).read_text()

    def new_port(self):
        """A free port: the number to listen on, and the address that reaches it."""
        port = next(self.ports)
        return port, ("127.0.0.1", port)

    def _spawn(self, argv, stdout_path, stderr_path, env=None, user=None, **options):
        if user is not None:
            options |= dict(user=user, group=user, extra_groups=[])
        with stdout_path.open("ab") as stdout, stderr_path.open("ab") as stderr:
            return subprocess.Popen(argv, stdout=stdout, stderr=stderr, start_new_session=True,
                                    env=os.environ | {k: str(v) for k, v in (env or {}).items()},
                                    **{"stdin": subprocess.DEVNULL} | options)

    def _kill_group(self, process):
        # A group's id is not given out again while it has a member. So if a process has this
        # number although ours was reaped, the group is empty and the number is somebody else's.
        if process.returncode is None or not Path(f"/proc/{process.pid}").exists():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
