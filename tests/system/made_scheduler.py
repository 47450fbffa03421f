"""Scheduler records of any shape, for a MadeCapture: the kernel's own layouts, packed by hand."""

import struct

from harness.wire import Attrs, Frame, pack
from made_capture import BOOT_NS, MadeCapture, cstrings, packed

RUNNABLE, SLEEPING, DEAD, PREEMPTED = 0, 1, 0x10, 0x100
RAW_DROPPED, LOST_SCHEDULER = 7, 2
KEY_SWITCHES, KEY_CLOCK = 0x7FFFFFFF, 0x7FFFFFFD
SWITCH_ID, CLOCK_ID, SWITCH_EVENT = 11, 12, 300
LOST, COMM, EXIT, FORK, SAMPLE = 2, 3, 4, 7, 9
IP, TID, TIME, CALLCHAIN, RAW, IDENTIFIER = 1, 2, 4, 0x20, 0x400, 0x10000
SAMPLE_ID_ALL, MISC_USER, MISC_EXEC = 1 << 18, 2, 1 << 13

FORMAT = f"name: sched_switch\nID: {SWITCH_EVENT}\nformat:\n" + "".join(
    f"\tfield:int {name};\toffset:{8 + 4 * index};\tsize:4;\tsigned:1;\n"
    for index, name in enumerate(["prev_pid", "prev_state", "next_pid"])) + '\nprint fmt: ""\n'


def attr(key, kind, config, period, sample_type):
    fields = struct.pack("<IIQQQQQ", kind, 144, config, period, sample_type, 0, SAMPLE_ID_ALL)
    return packed(Attrs.ATTR) + fields.ljust(144, b"\0") + packed(key)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def switch_record(time, pid, tid, state, next_tid, own_tid=None, stack=None):
    chain = () if stack is None else (len(stack), *stack)
    return record(SAMPLE, struct.pack(
        f"<QiiQ{len(chain)}QIQiii", SWITCH_ID, pid, tid if own_tid is None else own_tid,
        BOOT_NS + time, *chain, 20, SWITCH_EVENT, tid, state, next_tid))


def sample_record(time, pid, tid, stack):
    return record(SAMPLE, struct.pack(f"<QQiiQQ{len(stack)}Q", CLOCK_ID, stack[0], pid, tid,
                                      BOOT_NS + time, len(stack), *stack), MISC_USER)


def data_frame(cpu, records):
    words = packed(*struct.unpack(f"<{len(records) // 8}q", records))
    return pack(Frame.PERF_DATA) + pack(cpu) + struct.pack("<I", len(words)) + words


class MadeScheduler(MadeCapture):
    """A system-wide capture. Each CPU's records go out as one frame at flush() or progress()."""

    def __init__(self, counters=None, cpus=2, period_ns=10**6, switch_stacks=False, **more):
        self.rings, self.pids = {}, {0: 0}
        super().__init__(counters or {}, cpus, **more)
        common = IDENTIFIER | TID | TIME
        self.frames.append(
            packed(Frame.PERF_ATTRS, 0, Attrs.FORMAT) + cstrings(FORMAT)
            + attr(KEY_SWITCHES, 2, SWITCH_EVENT, 1, common | RAW | CALLCHAIN * switch_stacks)
            + attr(KEY_CLOCK, 1, 0, period_ns, common | IP | CALLCHAIN)
            + packed(Attrs.KEYS, 2, SWITCH_ID, KEY_SWITCHES, CLOCK_ID, KEY_CLOCK)
            + b"".join(packed(Attrs.CPU_ONLINE, 0, cpu) for cpu in range(cpus)))

    def _add(self, cpu, bytes_):
        self.rings[cpu] = self.rings.get(cpu, b"") + bytes_

    def _side_band(self, time, cpu, kind, tid, body, misc=0):
        trailer = struct.pack("<iiQQ", self.pids[tid], tid, BOOT_NS + time, SWITCH_ID)
        self._add(cpu, record(kind, body + trailer, misc))

    def exists(self, tid, name, pid=None):
        self.pids[tid] = pid or tid
        self.frames.append(packed(Frame.PERF_ATTRS, 0, Attrs.COMM, pid or tid, tid)
                           + cstrings("", name))

    def switch(self, time, cpu, tid, next_tid, state=SLEEPING, own_tid=None, stack=None):
        pid = self.pids[tid if own_tid is None else own_tid]
        self._add(cpu, switch_record(time, pid, tid, state, next_tid, own_tid, stack))

    def pc_sample(self, time, cpu, tid, stack=(0x1000,)):
        self._add(cpu, sample_record(time, self.pids[tid], tid, stack))

    def fork(self, time, cpu, parent, tid, pid=None):
        self.pids[tid] = pid or tid
        body = struct.pack("<iiiiQ", pid or tid, self.pids[parent], tid, parent, BOOT_NS + time)
        for _ in range(2):
            self._side_band(time, cpu, FORK, parent, body)

    def rename(self, time, cpu, tid, name, is_exec=False):
        body = struct.pack("<ii16s", self.pids[tid], tid, name.encode()[:15])
        self._side_band(time, cpu, COMM, tid, body, MISC_EXEC * is_exec)

    def exit(self, time, cpu, tid):
        body = struct.pack("<iiiiQ", self.pids[tid], 1, tid, 1, BOOT_NS + time)
        self._side_band(time, cpu, EXIT, tid, body)

    def lose(self, time, cpu, count):
        self._side_band(time, cpu, LOST, 0, struct.pack("<QQ", SWITCH_ID, count))
        self.notice(LOST_SCHEDULER, time, time, count, cpu)

    def flush(self):
        """The last CPU first, so that the reader has to merge."""
        self.frames += [data_frame(*ring) for ring in sorted(self.rings.items(), reverse=True)]
        self.rings = {}

    def progress(self, time, code=20):
        self.flush()
        super().progress(time, code)
