"""Times the page of an hour of 20 counters on 8 CPUs. Run: PYTHONPATH=tests python3 THIS_FILE"""

import random
import subprocess
import tempfile
import time
from pathlib import Path

from browser import Browser
from harness import BUILD
from made_capture import AMOUNT, LEVEL, MS, SECOND, TIMING, MadeCapture

KINDS = [AMOUNT, LEVEL, TIMING, AMOUNT, AMOUNT] * 4
CPUS = 8
STEP_NS = 500 * MS


def write_hour(folder):
    made = MadeCapture({f"ftrace_{number}": {} for number in range(len(KINDS))}, CPUS)
    series = [made.series(name, kind) for name, kind in zip(made.counters, KINDS)]
    for now in range(0, 3600 * SECOND, STEP_NS):
        for one, kind in zip(series, KINDS):
            add = made.span if kind == TIMING else made.sample
            for cpu in range(CPUS):
                add(now, one, cpu, random.randrange(1, 10_000))
        made.progress(now + STEP_NS)
    made.end(3600 * SECOND)
    return made.write(folder)


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        page = Path(name, "hour.html")
        subprocess.run([BUILD / "gavial", "export", write_hour(Path(name, "hour.apc")), "-o", page],
                       check=True)
        print(f"{page.stat().st_size / 1e6:.1f} MB")
        for run in range(3):
            browser = Browser(Path(name, f"profile{run}"))
            start = time.monotonic()
            browser.open(page)
            print(f"drawn after {time.monotonic() - start:.2f} s")
            browser.close()


if __name__ == "__main__":
    main()
