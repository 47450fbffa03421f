"""A made capture with scheduler data, named stacks and annotations."""

import struct

from harness.wire import Attrs, Frame
from made_capture import BOOT_NS, MS, SECOND, cstrings, packed
from made_scheduler import RUNNABLE, SLEEPING, MadeScheduler

KERNEL_CONTEXT, KERNEL_TEXT, FUNCTION_BYTES = 2**64 - 128, 0xFFFF000010000000, 0x100


class MadeThreads(MadeScheduler):
    """A stack is a list of `functions`, which are the kernel's, with the outermost first."""

    def __init__(self, counters, functions, cpus=2, **more):
        super().__init__(counters, cpus, period_ns=10 * MS, switch_stacks=True, **more)
        self.addresses = {name: KERNEL_TEXT + i * FUNCTION_BYTES
                          for i, name in enumerate([*functions, "_etext"])}
        self.running, self.annotators = [0] * cpus, set()
        self.frames.append(packed(Frame.PERF_ATTRS, 0, Attrs.KALLSYMS) + cstrings("".join(
            f"{address:x} T {name}\n" for name, address in self.addresses.items())))

    def _words(self, stack):
        return stack and [KERNEL_CONTEXT, *(self.addresses[name] + 8 for name in reversed(stack))]

    def run(self, time, cpu, tid, state=SLEEPING, stack=()):
        """`state` and `stack` are those of the thread that leaves."""
        self.switch(time, cpu, self.running[cpu], tid, state, stack=self._words(stack))
        self.running[cpu] = tid

    def sample_stack(self, time, cpu, stack):
        self.pc_sample(time, cpu, self.running[cpu], self._words(stack))

    def _annotate(self, tid, code, body):
        greeting = b"" if tid in self.annotators else (
            b"ANNOTATE 5\n" + struct.pack("<IIB", tid, self.pids[tid], 0))
        self.annotators.add(tid)
        self.frames.append(packed(Frame.EXTERNAL, tid) + greeting
                           + struct.pack("<BI", code, len(body)) + body)

    def phase(self, time, tid, name, channel=0):
        """Ends the channel's phase, and begins another unless the name is empty."""
        self._annotate(tid, 1, packed(BOOT_NS + time, channel) + name.encode())

    def marker(self, time, tid, name):
        self._annotate(tid, 6, packed(BOOT_NS + time) + name.encode())

    def define_level(self, tid, title, name, units, divisor):
        self._annotate(tid, 8, packed(7, 0, 2, 0, divisor, 0, 0, 0, 0, 0, 0, 0) + bytes(4)
                       + cstrings(title, name, units, ""))

    def level(self, time, tid, value):
        self._annotate(tid, 9, packed(BOOT_NS + time, 0, 7, value))


def threads_capture(folder):
    """Ten seconds. Each second is the same, but for the functions and the phases:

    CPU 0: `server` runs for 600 ms; `<b>logger` preempts it for 100; it runs for 100 more.
    CPU 1: `worker`, a thread of `server`, runs for 250 ms. In the last second it does so on CPU 0,
           after the others, for 100.
    """
    made = MadeThreads({}, ["serve", "parse", "render", "flush", "work", "poll", "wait_for_job"])
    for pid, tid, name in ((10, 10, "server"), (10, 11, "worker"), (20, 20, "<b>logger")):
        made.exists(tid, name, pid)
    made.define_level(10, "Queue", "Depth", "jobs", 10)
    for second in range(10):
        def at(ms):
            return second * SECOND + ms * MS

        def run(cpu, tid, start, end, stack, previous=SLEEPING):
            made.run(at(start), cpu, tid, previous)
            for ms in range(start + 5, end, 10):
                made.sample_stack(at(ms), cpu, stack)

        run(0, 10, 0, 600, ["serve", "parse" if second < 4 else "render"])
        run(0, 20, 600, 700, ["flush"], previous=RUNNABLE)
        run(0, 10, 700, 800, ["serve"])
        made.run(at(800), 0, 0, stack=["serve", "poll"])
        cpu, start, end = (1, 0, 250) if second < 9 else (0, 850, 950)
        run(cpu, 11, start, end, ["work"])
        made.run(at(end), cpu, 0, stack=["wait_for_job"])
        if second in (0, 4, 7, 9):
            made.phase(at(0), 10, {0: "loading", 4: "<i>drawing", 7: "<i>drawing", 9: ""}[second])
            made.level(at(0), 10, 15 * second)
        made.marker(at(900), 10, "tick")
        made.progress(at(1000))
    made.end(10 * SECOND)
    return made.write(folder)
