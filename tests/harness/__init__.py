"""What system and guest tests stand on. It shares no code with the product.

docs/testing.md describes the fixtures.
"""

import os
import shutil
import tarfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GAVIAL_BUILD", SOURCE / "build")).resolve()
LOADS = [source.stem for source in SOURCE.glob("tests/loads/*.c")]
IN_CI = os.environ.get("CI") == "true"
SAMPLES = Path(os.environ.get("GAVIAL_SAMPLES") or SOURCE.parent / "shared")
NO_SAMPLES = "optional: there is no folder"
TIMEOUT_S = 60

# For every program that a test starts. gcc's AddressSanitizer has it off by default.
os.environ["ASAN_OPTIONS"] = "detect_stack_use_after_return=1:" + os.getenv("ASAN_OPTIONS", "")
# No test may ask a server that it did not start.
os.environ.pop("DEBUGINFOD_URLS", None)


def wait_until(condition, what, timeout=TIMEOUT_S):
    """Returns the first true result of `condition`. `what` is text, or makes it on failure."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(0.01)
    return result


def need_tool(name):
    """Returns the program's path, or skips the test."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(name, path=path) or pytest.skip(f"{name} is not installed")


def outside_samples(name):
    """Returns a folder of other people's files, which the repository cannot hold, or skips."""
    folder = SAMPLES / name
    if not folder.is_dir():
        if IN_CI and SAMPLES.is_dir():
            pytest.fail(f"{SAMPLES} has no {name}, which is a failure under CI=true")
        pytest.skip(f"{NO_SAMPLES} {folder}")
    return folder


def reference_captures(destination):
    folder = outside_samples("reference-captures")
    with tarfile.open(folder / "captures.tar.xz") as archive:
        archive.extractall(destination)
    shutil.copy(folder / "example-events.xml", destination)
    return destination
