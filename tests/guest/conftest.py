"""Fixtures for tests in guest kernels."""

import re
from collections import defaultdict

import pytest

from harness.guest import GUESTS, GuestMachine, VirtualMachine
from harness.machine import LocalMachine
from harness.programs import Gatord, Load, Program
from harness.tracing import Tracing


class GuestGatord(Gatord):
    def cluster(self):
        """The start of the names of the CPU's own counters."""
        return re.search(r"\b(\w+)_system\b", self.run("--print", "counters").stdout)[1]


def guest_of(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("vm")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Drops the guests that the command line rules out, and groups the rest by boot."""
    def wanted(item):
        return guest_of(item) in [None, *(config.getoption("guest") or GUESTS)]

    def place(item):
        return [None, *GUESTS].index(guest_of(item)), "last_of_its_boot" in item.fixturenames

    items[:] = sorted(filter(wanted, items), key=place)


@pytest.fixture(scope="session", params=list(GUESTS))
def vm(request, tmp_path_factory):
    machine = VirtualMachine(request.param, tmp_path_factory.getbasetemp())
    yield machine
    machine.power_off()


@pytest.fixture(scope="session")
def tests_run():
    """For each test, the answers to its differs_with in the guests where it has run."""
    return defaultdict(set)


@pytest.fixture
def suitable(request, vm, tests_run, tmp_path):
    """Skips a test that is not for this guest. One that is for no guest fails."""
    item, options = request.node, request.config.option
    runs = tests_run[item.nodeid.replace(vm.name, "")]
    if not vm.running:
        vm.boot()

    def lacking(marker):
        return tuple(feature for each in item.iter_markers(marker) for feature in each.args
                     if not GuestMachine(vm, tmp_path).has(feature))

    if lacking("needs"):
        was_last_chance = vm.name == list(GUESTS)[-1] and not options.guest
        assert runs or not was_last_chance, "no guest has what this test needs"
        pytest.skip(f"optional: this guest lacks {lacking('needs')}")
    variant = lacking("differs_with")
    if options.short and variant in runs and not item.get_closest_marker("every_guest"):
        pytest.skip("optional: it has run in another guest")
    runs.add(variant)


@pytest.fixture
def last_of_its_boot(suitable, vm):
    """For a change that cannot be undone. Ask for it before the guest, so that it ends after it."""
    yield
    vm.power_off()


@pytest.fixture
def guest(suitable, vm, tmp_path):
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
    return GuestGatord(guest)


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
def online(cpus):
    """The file that switches the second of `cpus` off and on."""
    return f"/sys/devices/system/cpu/cpu{cpus[1]}/online"


@pytest.fixture
def tracing(guest):
    return Tracing(guest, exclusive=True)
