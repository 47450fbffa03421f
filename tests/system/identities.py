"""A load whose threads change who they are. Each step advises on a length of its own.

It takes a cgroup's folder and whether to reuse an id, or else the length of its only step.
It prints the ids that it used, as JSON.
"""

import contextlib
import ctypes
import json
import os
import signal
import sys
import threading

MARK = 0x6761  # as the offset, which tells these calls from other programs'
CLONE3 = 435
libc = ctypes.PyDLL(None, use_errno=True)


def step(length):
    with contextlib.suppress(OSError):
        os.posix_fadvise(-1, MARK, length, 0)


def rename(name, tid=None):
    with open(f"/proc/self/task/{tid or threading.get_native_id()}/comm", "w") as file:
        file.write(name)


def brief(work, wanted_pid=0):
    pid = ctypes.c_int(wanted_pid)
    arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                       wanted_pid and ctypes.addressof(pid), bool(wanted_pid))
    made = libc.syscall(CLONE3, arguments, ctypes.c_size_t(ctypes.sizeof(arguments)))
    assert made >= 0, os.strerror(ctypes.get_errno())
    if not made:
        work()
        os._exit(0)
    return os.waitpid(made, 0)[0]


def main(cgroup, reuses):
    rename("parent")
    step(1)
    brief_pid = brief(lambda: (step(2), rename("a,b"), step(4)))
    next_pid = brief(lambda: (step(8), os.execv(sys.executable, ["x", "-S", __file__, "16"])),
                     wanted_pid=brief_pid if reuses == "yes" else 0)

    go = threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), step(32)))
    thread.start()
    rename("helper", thread.native_id)
    with open(f"{cgroup}/cgroup.procs", "w") as file:
        file.write("0")
    go.set()
    thread.join()
    step(64)
    moved_pid = brief(lambda: step(128))
    print(json.dumps(dict(pid=os.getpid(), brief=brief_pid, next=next_pid, moved=moved_pid)))


if sys.argv[1].isdigit():
    step(int(sys.argv[1]))
else:
    main(*sys.argv[1:])
