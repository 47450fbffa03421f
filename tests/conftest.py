"""Rules that hold for system and guest tests alike."""

import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import IN_CI, NO_SAMPLES, SAMPLES, events, reference_captures  # noqa: E402
from harness.guest import GUESTS  # noqa: E402

TIME_LIMIT_S = 180


def pytest_configure():
    # A shell starts background jobs with these ignored, and programs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--guest", action="append", choices=list(GUESTS),
                     help="run guest tests only in this guest; repeatable")
    parser.addoption("--short", action="store_true",
                     help="run a guest test only in the first guest that has what it needs, "
                          "unless it is marked every_guest")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI has every tool and right, so a skip there would hide a test that never runs."""
    report = (yield).get_result()
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if "optional:" not in reason:
            report.outcome = "failed"
            report.longrepr = f"{reason} (a skip is a failure under CI=true)"


def pytest_terminal_summary(terminalreporter):
    count = sum(NO_SAMPLES in report.longrepr[2]
                for report in terminalreporter.stats.get("skipped", []))
    if count:
        terminalreporter.write_line(
            f"NOT RUN: {count} of the tests that compare with Arm's recordings and other people's "
            f"files, which are not in {SAMPLES} (GAVIAL_SAMPLES)", yellow=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    marker = item.get_closest_marker("time_limit")
    seconds = marker.args[0] if marker else TIME_LIMIT_S
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {seconds} s"))
    signal.alarm(seconds)
    yield
    signal.alarm(0)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A folder of recordings made by Arm's gatord, with the events file that they used."""
    return reference_captures(tmp_path_factory.mktemp("reference"))


@pytest.fixture
def load_events(tmp_path):
    """The path of a drop-in that defines events.SUM, events.CALLS and events.OFFSETS."""
    return events.write_events(tmp_path / "load-events.xml", events.SUM_EVENT,
                               events.CALLS_EVENT, events.OFFSETS_EVENT)
