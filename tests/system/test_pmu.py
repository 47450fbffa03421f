"""Counters with a `pmu` attribute, and gavial stat's PMU events."""

import os
import pathlib
import re
import shlex
import subprocess

import pytest

from capturing import QUIET, STARTED
from harness import need_tool
from harness.capture import Capture
from harness.events import write_events

DEVICES = pathlib.Path("/sys/bus/event_source/devices")
FADVISE = pathlib.Path("/sys/kernel/tracing/events/syscalls/sys_enter_fadvise64/id")


def pmu_events(path, **events):
    return write_events(path, *({"counter": name, "pmu": pmu, "class": "delta", "proc": "no"}
                                for name, pmu in events.items()))


@pytest.fixture
def made_pmus(tmp_path):
    """Two PMUs whose event `calls` is really the tracepoint of fadvise, so its count is known."""
    number = int(FADVISE.read_text())
    files = {"type": 2, "format/low": "config:0-3", "format/high": "config:4-5,6-19",
             "events/calls": f"low={number % 16},high={number // 16:#x}",
             "events/calls.scale": "2.5e-1", "events/calls.unit": "MiB"}
    for device, own in ("core", {}), ("shared", {"cpumask": min(os.sched_getaffinity(0))}):
        for name, text in (files | own).items():
            path = tmp_path / "devices" / device / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    subprocess.run(["mount", "--bind", tmp_path / "devices", DEVICES], check=True)
    yield number
    subprocess.run(["umount", DEVICES], check=True)


def test_tsc_agrees_with_perf_stat(gatord, gavial, local, load, cpus, tmp_path):
    if not (DEVICES / "msr/events/tsc").exists():
        pytest.skip("this machine has no msr PMU")
    need_tool("perf")
    os.mkfifo(gate := tmp_path / "gate")
    work = shlex.join(load.argv("spin", {cpus[0]: 200, cpus[1]: 100}))
    target = local.start("sh", "-c", f"echo ready; read line <{gate}; exec {work}")
    target.wait_for("ready")
    perf = local.start("perf", "stat", "-x,", "-I", 50, "-e", "msr/tsc/", "-p", target.pid)
    perf.wait_for("msr/tsc/")
    ours = gatord.start("-o", tmp_path / "a.apc", *QUIET, "-C", "pmu_msr_tsc", "-i", target.pid)
    ours.wait_for(STARTED)
    gate.write_text("\n")
    assert target.wait() == ours.wait() == perf.wait() == 0
    theirs = sum(map(int, re.findall(r"^ *[\d.]+,(\d+),", perf.stderr, re.M)))
    total = Capture.read(tmp_path / "a.apc").total("pmu_msr_tsc")
    print("perf:", theirs, "gavial:", total)
    assert theirs > 1e7 and total == pytest.approx(theirs, rel=0.05)
    report = gavial.run("report", "--json", tmp_path / "a.apc").json()
    assert report["counters"]["pmu_msr_tsc"]["total"] == total
    assert report["verdict"]["totals_exact"]


def test_stat_counts_by_name_and_by_terms(gavial, load, cpus, made_pmus):
    terms = f"core/high={made_pmus // 16},low={made_pmus % 16}/"
    events = f"syscalls/sys_enter_fadvise64,{terms},core/calls/,cs,sched/sched_switch"
    work = load.argv("fadvise", {cpus[0]: 700, cpus[1]: 300}, "--forks")
    result = gavial.run("stat", "--json", "-e", events, "--", *work).json()
    _, by_terms, by_name, switches, traced = result["stat"]["events"]
    assert by_terms["name"] == terms and result["verdict"]["complete"]
    for event in by_terms, by_name:
        assert [event["per_cpu"][cpu]["count"] for cpu in cpus] == [700, 300]
        assert not event["estimate"]
    assert (by_name["multiplier"], by_name["units"], by_terms["multiplier"]) == (0.25, "MiB", 1)
    assert 0 < switches["count"] <= traced["count"] + 10
    text = gavial.run("stat", "-e", "core/calls/", "--", *work).stdout
    assert re.search(r"^ +250\.00 MiB +core/calls/ ", text, re.M)


def test_a_shared_pmu_is_read_on_its_own_cpus(gatord, gavial, load, made_pmus, tmp_path):
    cpu = min(os.sched_getaffinity(0))
    events = pmu_events(tmp_path / "pmu.xml", pmu_mine="shared/calls/")
    with gatord.recording("-E", events, "-C", "pmu_mine") as recording:
        load.fire("fadvise", {each: 500 for each in sorted(os.sched_getaffinity(0))[:2]})
    counts = {each: n for each, n in recording.capture.per_cpu("pmu_mine").items() if n}
    assert list(counts) == [cpu] and counts[cpu] >= 500
    entry = recording.capture.events.find(".//event[@counter='pmu_mine']")
    assert (entry.get("multiplier"), entry.get("units"), entry.get("pmu")) == (
        "2.5e-1", "MiB", None)
    refusal = gavial.run("stat", "-e", "shared/calls/", "--", "true", status=1).stderr
    assert "cannot follow a program" in refusal


def test_list_shows_them(gavial, made_pmus):
    listed = gavial.run("list", "--json", "--counters", "pmu_*").json()["counters"]
    found = {entry["counter"]: (entry["pmu"], entry["units"]) for entry in listed}
    assert found["pmu_core_calls"] == ("core/calls/", "MiB")
    assert found["pmu_task_clock"] == ("task-clock", "ns")


def test_check_explains_each_misuse(gatord, tmp_path):
    cases = [({"counter": "ftrace_a"}, "must have a name that starts with pmu_"),
             ({"pmu": "nothing/x/"}, "no PMU called nothing"),
             ({"pmu": "../../../etc/x/"}, "is not the name"),
             ({"pmu": "cylces"}, "did you mean cycles?"),
             ({"pmu": ""}, "needs pmu"),
             ({"class": "absolute"}, "counts add up"),
             ({"proc": "yes"}, "pmu and proc cannot"),
             ({"filter": "a == 1"}, "pmu and filter cannot")]
    entries = [{"counter": f"pmu_{i}", "pmu": "cs", "proc": "no"} | change
               for i, (change, _) in enumerate(cases)]
    text = gatord.run("-E", write_events(tmp_path / "e.xml", *entries), "--check", status=1).stdout
    for entry, (_, message) in zip(entries, cases):
        assert re.search(rf"^faulty +{entry['counter']} .*{re.escape(message)}", text, re.M)
