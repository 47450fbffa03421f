"""gavial on the host records from a daemon of another architecture."""

import signal

import pytest

from harness import wait_until
from harness.events import SUM, SUM_EVENT, write_events

FROM_TEXT = "ftrace_test_text"


@pytest.mark.differs_with("32-bit programs")
@pytest.mark.parametrize("flags", [[], ["--forward-raw"]], ids=["evaluated", "raw"])
def test_totals_are_exact(gatord, gavial, load, cpus, tmp_path, flags):
    regex_only = dict(counter=FROM_TEXT, enable=SUM_EVENT["tracepoint"], regex=SUM_EVENT["regex"])
    daemon = gatord.serve("-E", write_events(tmp_path / "e.xml", SUM_EVENT, regex_only), *flags)
    folder = tmp_path / "x.apc"
    process = gavial.start("record", "--target", daemon.target, "--timeout", "10m", "-o", folder,
                           "-C", f"{SUM},{FROM_TEXT}", "--scheduler-trace", "no")
    wait_until(folder.exists, lambda: f"a capture from {process}")
    totals = load.fire("signal", {cpus[0]: 1000, cpus[1]: 500}, "--forks")
    assert process.stop(signal.SIGINT) == 0, process

    counters = gavial.run("report", "--json", "--strict", folder).json()["counters"]
    for name in (SUM, FROM_TEXT):
        per_cpu = enumerate(counters[name]["per_cpu"])
        assert {cpu: n for cpu, n in per_cpu if n} == totals.sum_per_cpu
