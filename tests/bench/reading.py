"""The benchmark's section on reading scheduler data and PC samples."""

import pathlib
import statistics
import subprocess
import sys

TESTS = pathlib.Path(__file__).resolve().parent.parent
sys.path += [str(TESTS), str(TESTS / "system")]

from made_scheduler import PREEMPTED, SLEEPING, MadeScheduler  # noqa: E402
from made_capture import BOOT_NS, packed  # noqa: E402

CPUS, THREADS_PER_CPU, SWITCHES_PER_ROUND, SWITCHES_PER_SAMPLE, DEPTH = 64, 30, 600, 20, 24

# Rounds differ only in the two bytes of each packed time that stand for bits 28 to 41.
ROUND_NS = 1 << 28
FIRST_NS = 1 << 42
MARK = 0x2A55


def round_bits(number):
    return bytes([0x80 | number & 0x7F, 0x80 | number >> 7])


def one_round(made):
    """Each CPU's frame, with MARK for the round's number. The CPUs' times interleave."""
    start, step = FIRST_NS + MARK * ROUND_NS - BOOT_NS, ROUND_NS // SWITCHES_PER_ROUND
    for cpu in range(CPUS):
        tids = [1000 + cpu * THREADS_PER_CPU + i for i in range(THREADS_PER_CPU)]
        for i in range(SWITCHES_PER_ROUND):
            time, tid = start + i * step + cpu * 5003, tids[i % THREADS_PER_CPU]
            if i % SWITCHES_PER_SAMPLE == 0:
                made.pc_sample(time, cpu, tid, [0x55550000 + 64 * (i + k) for k in range(DEPTH)])
            made.switch(time, cpu, tid, tids[(i + 1) % THREADS_PER_CPU],
                        SLEEPING if i % 3 else PREEMPTED)
    made.flush()
    frames = made.frames[-CPUS:]
    del made.frames[-CPUS:]
    return frames


def write_capture(folder, size):
    """Its records are the shortest that hold a switch, so there are more than in a real one."""
    made = MadeScheduler(cpus=CPUS)
    for tid in range(1000, 1000 + CPUS * THREADS_PER_CPU):
        made.exists(tid, f"thread {tid}", pid=tid - tid % 4)
    frames = one_round(made)
    rounds = int(size / sum(map(len, frames))) + 1
    marked = round_bits(MARK) + packed(FIRST_NS)[-1:]
    for number in range(rounds):
        made.frames += [f.replace(marked, round_bits(number) + marked[2:]) for f in frames]
        made.progress(FIRST_NS - BOOT_NS + (number + 1) * ROUND_NS)
    made.end(FIRST_NS - BOOT_NS + rounds * ROUND_NS)
    return made.write(folder)


def write_threads(folder, count):
    """Each is a process that runs once."""
    made = MadeScheduler(cpus=1)
    for tid in range(1, count + 1):
        made.pids[tid] = tid
        made.switch(tid * 1000, 0, tid - 1, tid)
        if tid % 1000 == 0:
            made.progress(tid * 1000)
    made.end(count * 1000 + 1000)
    return made.write(folder)


def measure(bench, *args):
    """The median seconds and the greatest MB."""
    # GNU time starts from a small process; a child of Python would inherit its peak memory.
    argv = ["time", "-f", "%e %M", bench.build / "gavial", *args, "--strict"]
    runs = [subprocess.run(argv, check=True, capture_output=True, text=True) for _ in range(3)]
    assert "is unaccounted" not in runs[0].stdout
    seconds, kib = zip(*(map(float, run.stderr.split()[-2:]) for run in runs))
    return statistics.median(seconds), max(kib) / 1024


def reading(bench):
    """gavial report and profile on 1 GB of scheduler data and samples from 64 CPUs"""
    folder = write_capture(bench.scratch / "scheduler.apc", 1e9 * bench.scale)
    for command in ("report", "profile"):
        seconds, megabytes = measure(bench, command, folder)
        what = f"gavial {command} on scheduler data"
        bench.target(f"{what}: time for 1 GB", seconds / bench.scale, 10, unit=" s")
        bench.target(f"{what}: memory", megabytes, 200, unit=" MB")
    folder = write_threads(bench.scratch / "threads.apc", 262_144)
    bench.target("gavial report --json on 262,144 processes: memory",
                 measure(bench, "report", "--json", folder)[1], 200, unit=" MB")
