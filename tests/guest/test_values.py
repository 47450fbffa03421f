"""Keys that follow threads, and histograms, on each kernel's own records of tasks."""

import pytest

from harness.events import COLLECTORS, write_events


@pytest.mark.differs_with("32-bit kernel")
@pytest.mark.parametrize("collector", ["pages", "perf"])
def test_brief_processes_have_their_names_and_values(gatord, gavial, load, cpus, tmp_path,
                                                     collector):
    events = write_events(tmp_path / "e.xml", dict(
        counter="ftrace_sent", tracepoint="signal/signal_generate", arg="errno", histogram="yes",
        filter="sig == 23", group_by="@comm,@pid"))
    with gatord.recording("-E", events, "-C", "ftrace_sent", *COLLECTORS[collector]) as run:
        made = load.fire("signal", {cpus[0]: 100, cpus[1]: 100}, "--forks", "--name", "brief")
    report = gavial.run("report", "--json", run.folder).json()
    assert report["verdict"]["complete"]
    assert {s["group"]: (s["values"]["count"], s["values"]["p90"])
            for s in report["counters"]["ftrace_sent"]["series"] if s["total"]} == {
                f"brief,{pid}": (100, 90) for pid in made.tids}
