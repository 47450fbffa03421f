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
TIMEOUT_S = 60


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
    folder = Path(os.environ.get("GAVIAL_SAMPLES", SOURCE.parent / "shared")) / name
    if not folder.is_dir():
        pytest.skip(f"optional: there is no {folder}")
    return folder


def reference_captures(destination):
    folder = outside_samples("reference-captures")
    with tarfile.open(folder / "captures.tar.xz") as archive:
        archive.extractall(destination)
    shutil.copy(folder / "example-events.xml", destination)
    return destination
