"""Fixtures for tests against this machine's own kernel."""

import ctypes
import fcntl
import os
import subprocess

import pytest

from harness import IN_CI, need_tool
from harness.machine import LocalMachine
from harness.programs import Gatord, Load, Program
from harness.tracing import TRACEFS, Tracing

CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000
LOAD_LOCK = "/tmp/gavial-test-load.lock"


@pytest.fixture(scope="session", autouse=True)
def isolated():
    """Moves pytest into mount and network namespaces of its own, if it has the right."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        return False
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    if not os.path.ismount(TRACEFS):
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS], check=True)
    subprocess.run([need_tool("ip"), "link", "set", "lo", "up"], check=True)
    return True


@pytest.fixture
def local(isolated, tmp_path):
    if not isolated:
        pytest.skip("tracing the kernel needs root")
    machine = LocalMachine(tmp_path)
    yield machine
    machine.close()


@pytest.fixture
def gatord(local):
    return Gatord(local)


@pytest.fixture
def gavial(local):
    return Program(local, "gavial")


@pytest.fixture
def load(local):
    """Tracepoints are machine-wide, so one test at a time has the loads, across all test runs."""
    with open(LOAD_LOCK, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Load(local)
        local.close()


@pytest.fixture
def cpus(local):
    """Two different CPUs."""
    if len(local.cpus) < 2:
        pytest.skip("this test needs two CPUs")
    return local.cpus[0], local.cpus[-1]


@pytest.fixture
def tracing(local):
    return Tracing(local, exclusive=IN_CI)
