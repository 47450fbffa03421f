"""Fixtures for tests in guest kernels."""

import pytest

from harness.guest import GUESTS, GuestMachine, VirtualMachine
from harness.machine import LocalMachine
from harness.programs import Gatord, Load, Program
from harness.tracing import Tracing


def guest_of(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("vm")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Drops the guests that a test or the command line rules out, and groups the rest by boot."""
    def wanted(item):
        name, marker = guest_of(item), item.get_closest_marker("guests")
        named = marker.args if marker else GUESTS
        assert set(named) <= set(GUESTS), f"{item.nodeid} names an unknown guest"
        return not name or name in named and name in (config.getoption("guest") or GUESTS)

    items[:] = sorted(filter(wanted, items), key=lambda item: guest_of(item) or "")


@pytest.fixture(scope="session", params=list(GUESTS))
def vm(request, tmp_path_factory):
    machine = VirtualMachine(request.param, tmp_path_factory.getbasetemp())
    yield machine
    machine.power_off()


@pytest.fixture
def guest(vm, tmp_path):
    if not vm.running:
        vm.boot()
    machine = GuestMachine(vm, tmp_path)
    yield machine
    try:
        machine.close()
    except (OSError, AssertionError):
        # What state the guest is in is unknown, so the next test gets a new one.
        print(vm.console.read_text(errors="replace"))
        vm.power_off()
        raise


@pytest.fixture
def local(tmp_path):
    (tmp_path / "host").mkdir()
    machine = LocalMachine(tmp_path / "host")
    yield machine
    machine.close()


@pytest.fixture
def gatord(guest):
    return Gatord(guest)


@pytest.fixture
def gavial(local):
    return Program(local, "gavial")


@pytest.fixture
def load(guest):
    return Load(guest)


@pytest.fixture
def cpus(guest):
    return guest.cpus[0], guest.cpus[-1]


@pytest.fixture
def tracing(guest):
    return Tracing(guest, exclusive=True)
