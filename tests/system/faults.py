"""Runs a scenario again and again, with another of its calls failing each time."""

import collections
import concurrent.futures
import os
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

from harness import BUILD
from harness.machine import LocalMachine
from harness.tracing import TRACEFS, marked_processes

EXTENT = os.environ.get("GAVIAL_FAULTS", "share")
SEED = int(os.environ.get("GAVIAL_FAULT_SEED", 1))
AT_ONCE = 6  # a run spends most of its time waiting for the kernel

# The call is the `turn`th from its site. `stack` identifies its whole backtrace.
Call = collections.namedtuple("Call", "kind site turn stack")


class Trial(LocalMachine):
    """One run of a scenario, in a folder of its own. With no call to fail, it lists them all."""

    def __init__(self, folder, call=None):
        super().__init__(folder)
        folder.mkdir()
        self.call, self.log_path = call, folder / "faults.log"
        self.log_path.touch()

    @property
    def log(self):
        return self.log_path.read_text()

    def start_faulty(self, program, *args):
        # Libraries leak on their way out of a failure, and a report must be a crash like any other.
        sanitizer = (os.environ["ASAN_OPTIONS"]
                     + ":verify_asan_link_order=0:detect_leaks=0:abort_on_error=1")
        env = dict(LD_PRELOAD=BUILD / "tests/libfaults.so", FAULT_PROGRAM=program,
                   FAULT_LOG=self.log_path, GAVIAL_TEST_MARK=self.folder, ASAN_OPTIONS=sanitizer)
        if self.call:
            env["FAULT_AT"] = f"{self.call.site} {self.call.turn}"
        return self.start(self.programs[program], *args, env=env)

    def calls(self):
        turns, calls = collections.Counter(), []
        for kind, site, stack in re.findall(r"^call (\w+) (\w+) (\w+)", self.log, re.M):
            turns[site] += 1
            calls.append(Call(kind, site, turns[site], stack))
        return calls

    def play(self, scenario):
        outcome = scenario(self)
        self.assert_nothing_is_left()
        return outcome

    def assert_nothing_is_left(self):
        pids = set(re.findall(r"^process (\d+)", self.log, re.M))
        names = os.listdir(f"{TRACEFS}/instances") + self.read(f"{TRACEFS}/dynamic_events").split()
        assert not [name for name in names if pids & set(re.findall(r"gavial[-_](\d+)", name))]
        assert not marked_processes(self.folder), "a process is left"

    def backtrace(self):
        """Of the call that failed."""
        lines = []
        for path, symbol, offset in re.findall(r"^(/\S+)\((\w*)\+0x(\w+)\)", self.log, re.M):
            if Path(path).parent == BUILD and shutil.which("addr2line"):
                lines += subprocess.run(["addr2line", "-fpsie", path, hex(int(offset, 16) - 1)],
                                        capture_output=True, text=True).stdout.splitlines()
            elif "libfaults" not in path:
                lines.append(f"{Path(path).name} {symbol}")
        return lines[:16]


def choose(calls):
    """Every call, or the first and last from each backtrace. The kinds take turns."""
    if EXTENT == "all":
        return calls
    ends = {*{call.stack: call for call in calls}.values(),
            *{call.stack: call for call in reversed(calls)}.values()}
    kinds = collections.defaultdict(list)
    for call in random.Random(SEED).sample(sorted(ends), len(ends)):
        kinds[call.kind].append(call)
    return [call for _, call in sorted((i, call) for same in kinds.values()
                                       for i, call in enumerate(same))]


def sweep(scenario, folder, seconds, skip=()):
    """`scenario` takes a Trial, asserts what must hold, and returns a word for how the run ended.

    Returns the count of each word, the failures as text, and the calls. The default extent stops
    after `seconds`. Calls with a backtrace in `skip` are left out.
    """
    faultless = Trial(folder / "faultless")
    try:
        assert scenario(faultless) == "exact", faultless.processes
    finally:
        faultless.close()
    calls = faultless.calls()
    deadline = time.monotonic() + seconds if EXTENT == "share" else float("inf")

    def attempt(call):
        if time.monotonic() > deadline:
            return "not tried", None
        trial = Trial(folder / f"{call.site}-{call.turn}", call)
        try:
            try:
                outcome = trial.play(scenario)
            finally:
                trial.close()
        except (AssertionError, TimeoutError) as failure:
            text = "\n    ".join([f"{call.kind} failed in {trial.folder}:", *trial.backtrace()])
            (trial.folder / "failure.txt").write_text(f"{text}\n{failure}\n")
            return "WRONG", f"{text}\n{failure}"
        outcome = outcome if "\nfailed " in trial.log else "not reached"
        shutil.rmtree(trial.folder)
        return outcome, None

    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(attempt, choose([c for c in calls if c.stack not in skip])))
    return (collections.Counter(outcome for outcome, _ in results),
            [failure for _, failure in results if failure], calls)
