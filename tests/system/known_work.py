"""A load of known work for the built-in entries and the cookbook: known_work.py STEP...

A step is FUNCTION or FUNCTION=ARGUMENT, and runs in a process called "gv-FUNCTION".
"""

import contextlib
import ctypes
import itertools
import mmap
import os
import signal
import socket
import sys
import threading
import time

PR_SET_NAME = 15
prctl = ctypes.PyDLL(None).prctl


def calls():
    """With the one that ends the process, 1001."""
    for _ in itertools.repeat(None, 1000):
        os.getppid()


def reads():
    file = os.open("/dev/zero", os.O_RDONLY)
    for size in [100] * 90 + [4096] * 10:
        os.read(file, size)


def opens():
    for path in ["/proc/self/absent"] * 7 + ["/dev/null/file"] * 3:
        with contextlib.suppress(OSError):
            os.open(path, os.O_RDONLY)


def errors():
    for _ in range(25):
        with contextlib.suppress(OSError):
            os.sched_get_priority_min(-1)
        os.sched_get_priority_min(os.SCHED_OTHER)


def execs(program):
    for _ in range(3):
        os.spawnl(os.P_WAIT, program, "true")


def kills():
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    for _ in range(6):
        os.kill(os.getpid(), signal.SIGUSR1)


def sleeps():
    for _ in range(20):
        time.sleep(0.005)


def shell():
    os.execl("/bin/bash", "bash", "--norc", "-c", "cd /; cd /dev; cd /proc; cd /")


def connects(port):
    with socket.create_server(("127.0.0.1", int(port))) as server:
        for _ in range(8):
            with socket.socket() as client:
                client.connect(server.getsockname())
                server.accept()[0].close()


def disk(path):
    """Reads 30 times 4 KiB, and writes 10 times 64 KiB."""
    file = os.open(path, os.O_RDWR | os.O_DIRECT)
    small, large = mmap.mmap(-1, 4096), mmap.mmap(-1, 65536)
    for i in range(30):
        os.preadv(file, [small], i * 8192)
    for i in range(10):
        os.pwritev(file, [large], i * 131072)


def rival(cpu):
    """Spins and sleeps on one CPU, between two stops."""
    os.sched_setaffinity(0, {int(cpu)})
    print(os.getpid(), flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    for _ in range(10):
        until = time.process_time() + 0.015
        while time.process_time() < until:
            pass
        time.sleep(0.001)
    print("done", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)


def threads(cgroup):
    """The first thread alone goes into a threaded cgroup. Both stay until they are ended."""
    moved = threading.Event()

    def advise(length):
        moved.wait()
        with contextlib.suppress(OSError):
            os.posix_fadvise(-1, 0x6761, length, 0)
        os.write(1, b"advised\n")
        signal.pause()

    with open(f"{cgroup}/cgroup.procs", "w") as file:
        file.write("0")
    threading.Thread(target=advise, args=[2]).start()
    with open(f"{cgroup}/part/cgroup.threads", "w") as file:
        file.write("0")
    moved.set()
    advise(1)


def run(name, *arguments):
    prctl(PR_SET_NAME, f"gv-{name}".encode())
    globals()[name](*arguments)
    os._exit(0)


*earlier, last = (step.split("=", 1) for step in sys.argv[1:])
for step in earlier:
    if not os.fork():
        run(*step)
    assert os.wait()[1] == 0
run(*last)
