"""Times the pages of large made captures. Run: PYTHONPATH=tests python3 THIS_FILE [FOLDER]

The captures and pages are kept in FOLDER, if one is given, and used again from there.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from browser import Browser
from harness import BUILD
from made_capture import AMOUNT, COARSENED, LEVEL, MS, SECOND, TIMING
from made_scheduler import RUNNABLE, SLEEPING
from made_threads import MadeThreads

KINDS = [AMOUNT, LEVEL, TIMING, AMOUNT, AMOUNT] * 4
FUNCTIONS = [f"function_{number}" for number in range(2000)]
THREADS_PER_CPU = 16
RUNS = 3

# Each has the CPUs, seconds, rounds of one value for each counter and CPU, and resolution.
CAPTURES = {
    "an hour, 8 CPUs": (8, 3600, 7200, MS),
    "an hour, 64 CPUs": (64, 3600, 1440, MS),
    "widened bins, 64 CPUs": (64, 60, 500, MS),
    "resolution 0, 8 CPUs": (8, 10, 4000, 0),
}

# Each is timed until the frame after it is on the screen.
ACTIONS = {
    "select": "select({from: whole.to * 0.1, to: whole.to * 0.9})",
    "zoom": "zoom(1.1)",
    "point": "moveCursor({row: state.rows[1], strip: 0, time: whole.to / 2})",
    "filter": "change(state => state.filter = new Filter('*1*'))",
    "split": "change(state => Object.assign(state, {filter: new Filter(''), isSplit: true}))",
}


def stack():
    depth = random.randrange(3, 12)
    return [FUNCTIONS[(100 * i + int(random.paretovariate(1.5))) % 2000] for i in range(depth)]


def add_threads(made, now, step_ns):
    for turn in range(4):
        for cpu in range(made.cpus):
            start = now + turn * step_ns // 4 + random.randrange(step_ns // 8)
            tid = 1000 + cpu * THREADS_PER_CPU + random.randrange(THREADS_PER_CPU)
            made.run(start, cpu, tid if turn < 3 else 0, random.choice([RUNNABLE, SLEEPING]),
                     stack())
            made.sample_stack(start + 1, cpu, stack())
    made.phase(now, 1000, f"phase {random.randrange(20)}")


def write_capture(folder, name):
    cpus, seconds, rounds, resolution_ns = CAPTURES[name]
    step_ns = seconds * SECOND // rounds
    made = MadeThreads({f"ftrace_{number}": {} for number in range(len(KINDS))}, FUNCTIONS, cpus,
                       resolution_ns=resolution_ns)
    series = [made.series(counter, kind) for counter, kind in zip(made.counters, KINDS)]
    for tid in range(1000, 1000 + cpus * THREADS_PER_CPU):
        made.exists(tid, f"program {tid % 50}", tid - tid % 4)
    for now in range(0, seconds * SECOND, step_ns):
        for one, kind in zip(series, KINDS):
            add = made.span if kind == TIMING else made.sample
            for cpu in range(cpus):
                add(now + (0 if resolution_ns else random.randrange(step_ns)), one, cpu,
                    int(random.lognormvariate(8, 1.5)))
        add_threads(made, now, step_ns)
        if "widened" in name:
            made.notice(COARSENED, now, now + step_ns // 2, step_ns // 2)
        made.progress(now + step_ns)
    made.end(seconds * SECOND)
    made.write(folder)


def make_page(folder, name):
    capture = folder / f"{name}.apc"
    if not capture.exists():
        write_capture(capture, name)
    page = capture.with_suffix(".html")
    if not page.exists():
        subprocess.run([BUILD / "gavial", "export", capture, "-o", page], check=True)
    return page


def measure(browser, action, argument):
    """Elapsed seconds, and those of processor time, which other work on the machine spoils less."""
    before, start = browser.processor_times(), time.monotonic()
    action(argument)
    browser.settle()
    elapsed, after = time.monotonic() - start, browser.processor_times()
    return elapsed, sum(used - before.get(process, 0) for process, used in after.items())


def time_once(browser, page):
    browser.visit("about:blank")
    times = {"draw": measure(browser, browser.open, page)}
    times |= {name: measure(browser, browser.evaluate, script) for name, script in ACTIONS.items()}
    assert not browser.errors, browser.errors
    return times


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve()
        pages = {name: make_page(folder, name) for name in CAPTURES}
        browser = Browser(Path(scratch, "profile"))
        try:
            for name, page in pages.items():
                runs = [time_once(browser, page) for _ in range(RUNS)]
                print(f"{name}: {page.stat().st_size / 1e6:.1f} MB")
                for what in runs[0]:
                    elapsed, used = map(statistics.median, zip(*(run[what] for run in runs)))
                    print(f"  {what:6} {elapsed:5.2f} s elapsed, {used:5.2f} s of processor time")
        finally:
            browser.close()


if __name__ == "__main__":
    main()
