"""Percentiles, histogram, group_by with several keys, and pairs in span_match."""

import json
import math
import os
import pathlib
import re
import signal
import sys

import pytest

from harness import need_tool
from harness.capture import sums
from harness.events import COLLECTORS, write_events
from made_capture import MS, TIMING, MadeCapture, packed

SIGNAL, FADVISE = "signal/signal_generate", "syscalls/sys_enter_fadvise64"
IDENTITIES = pathlib.Path(__file__).with_name("identities.py")
RANKS = {"p50": 500, "p90": 900, "p99": 990, "p999": 999}
VALUES = dict(counter="ftrace_values", tracepoint=SIGNAL, arg="errno", histogram="yes",
              filter="sig == 23 && errno != 0", proc="no")


def assert_percentiles(found, values, suffix=""):
    values = sorted(values)
    assert [found["count"], found["min" + suffix], found["max" + suffix]] == [
        len(values), values[0], values[-1]]
    for name, thousandths in RANKS.items():
        truth = values[math.ceil(len(values) * thousandths / 1000) - 1]
        assert abs(found[name + suffix] - truth) <= abs(truth) * found["percentile_error"], name


def record(gatord, tmp_path, events, *flags):
    return gatord.recording("-E", write_events(tmp_path / "events.xml", *events),
                            "-C", ",".join(event["counter"] for event in events), *flags)


def counters_of(gavial, folder, *flags):
    report = gavial.run("report", "--json", *flags, folder).json()
    assert report["verdict"]["totals_exact"], report["verdict"]
    return report["counters"]


def totals(counter):
    return {s["group"]: s["total"] for s in counter["series"] if s["total"] and not s["part"]}


@pytest.mark.parametrize("flags", [*COLLECTORS.values(), ["--forward-raw"],
                                   ["--forward-raw", "-f", "no"]], ids=" ".join)
def test_a_histogram_has_the_loads_values(gatord, gavial, load, cpus, tmp_path, flags):
    """With no filter, so that it can be forwarded: the load's calls are those of length 1."""
    offsets = dict(counter="ftrace_offsets", tracepoint=FADVISE, arg="offset", histogram="yes",
                   regex="^sys_fadvise64.* offset: ([0-9a-fx]+)")
    with record(gatord, tmp_path, [offsets], *flags) as run:
        load.fire("fadvise", {cpus[0]: 2000, cpus[1]: 1000})
        load.fire("fadvise", {cpus[0]: 40}, "--value", -70000)
    series, = counters_of(gavial, run.folder)["ftrace_offsets"]["series"]
    found = series["values"]
    others = found["count"] - 3040
    assert_percentiles(found, [*range(1, 1001)] * 3 + [-70000] * 40 + [0] * others)
    assert found["histogram"][0] == {"from": -131071, "to": -65536, "count": 40}
    assert found["percentile_error"] < 0.03
    assert series["total"] == 3 * 500500 - 40 * 70000
    assert "--forward-raw" in flags or run.capture.total("ftrace_offsets") == series["total"]


def test_every_view_has_the_percentiles(gavial, load, cpus, tmp_path):
    events = write_events(tmp_path / "events.xml", VALUES | {"group_by": "@comm,@cpu"})
    folder = tmp_path / "run.apc"
    command = load.argv("signal", {cpus[1]: 100}, "--main", "--name", "sender")
    stat = gavial.run("stat", "-E", events, "-C", "ftrace_values", "-o", folder, "--", *command)
    label = re.escape(f"ftrace_values[sender,{cpus[1]}]")
    assert re.search(rf"5,050 +{label}  # of 100: p50 50, p90 90, p99 99, p99.9 100\n", stat.stdout)

    text = gavial.run("report", folder).stdout
    assert re.search(rf"^{label} +100 +1 +50 +90 +99 +100 +100$", text, re.M), text
    assert re.search(r"^ +64 +127 +37 +\*{40}$", text, re.M), text
    counter = counters_of(gavial, folder)["ftrace_values"]
    assert counter["values"]["p90"] == 90
    assert {"@comm": "sender", "@cpu": str(cpus[1])} in [s["keys"] for s in counter["series"]]

    lines = gavial.run("export", "--format", "json", "--bin", "1h", folder).stdout.splitlines()
    assert [row["values"] for row in map(json.loads, lines) if "values" in row] == [
        {"count": 100, "min": 1, "max": 100, "p50": 50, "p90": 90, "p99": 99, "p999": 100}]


def test_a_histogram_agrees_with_bpftrace(gatord, gavial, local, load, cpus, tmp_path):
    bpftrace = local.start(need_tool("bpftrace"), "-f", "json", "-e", """
        tracepoint:syscalls:sys_enter_fadvise64 /args->len == 1/ { @[comm] = hist(args->offset); }
        interval:ms:20 /!@ready/ { @ready = 1; printf("ready"); }""")
    bpftrace.wait_for("ready")
    event = VALUES | dict(tracepoint=FADVISE, arg="offset", filter="len == 1", group_by="@comm")
    with record(gatord, tmp_path, [event]) as run:
        load.fire("fadvise", {cpus[0]: 2500, cpus[1]: 700}, "--name", "small", "--forks")
        load.fire("fadvise", {cpus[1]: 30}, "--name", "large", "--value", 3 << 20)
    bpftrace.stop(signal.SIGINT)

    outputs = [json.loads(line) for line in bpftrace.stdout.splitlines() if line]
    theirs, = (output["data"]["@"] for output in outputs if output["type"] == "hist")
    ours = {s["group"]: s["values"]["histogram"]
            for s in counters_of(gavial, run.folder)["ftrace_values"]["series"]}
    assert ours.keys() == {"small", "large"}
    assert {name: {b["to"]: b["count"] for b in buckets} for name, buckets in ours.items()} == {
        name: {b["max"]: b["count"] for b in buckets if b["count"]}
        for name, buckets in theirs.items()}


def test_a_regex_gives_keys_and_a_value(gatord, gavial, local, tmp_path):
    event = dict(counter="ftrace_marks", group_by="$2,$1,@comm", histogram="yes",
                 regex=rf"^tracing_mark_write: job{os.getpid()} (\w+) (in|out) took=(-?[0-9]+)")
    with record(gatord, tmp_path, [event]) as run:
        local.sh("printf marker > /proc/$$/comm; for job in 'a in took=5' 'a in took=-2' "
                 f"'b out took=7' 'b up took=1'; do echo job{os.getpid()} $job "
                 "> /sys/kernel/tracing/trace_marker; done")
    counter = counters_of(gavial, run.folder)["ftrace_marks"]
    assert totals(counter) == {"in,a,marker": 3, "out,b,marker": 7}
    assert_percentiles(counter["values"], [5, -2, 7])


@pytest.fixture
def cgroup(local, tmp_path):
    """A folder of cgroup v2, and its path in the hierarchy."""
    top, name = tmp_path / "cgroups", f"gavial-test-{os.getpid()}"
    local.sh(f"mkdir {top} && mount -t cgroup2 none {top} && mkdir {top}/{name}")
    yield top / name, "/" + name
    local.sh(f"rmdir {top}/{name}; umount {top}")


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
@pytest.mark.parametrize("scope", ["machine", "application"])
def test_threads_are_who_they_were_at_each_hit(gatord, gavial, local, load, cgroup, tmp_path,
                                               collector, scope):
    keys = "@comm,@pid,@cgroup"
    events = write_events(
        tmp_path / "events.xml",
        dict(counter="ftrace_records", tracepoint=FADVISE, filter="offset == 0x6761", arg="len",
             group_by=keys, proc="no"),
        dict(counter="ftrace_lines", group_by=keys, proc="no",
             regex="^sys_fadvise64.* offset: [0x]*6761, len: ([0-9a-fx]+)"))
    folder = tmp_path / "run.apc"
    # ftrace stops following an id when the kernel frees its last owner, which can be late.
    whole = "yes" if scope == "machine" else "no"
    run = gatord.run("-E", events, "-C", "ftrace_records,ftrace_lines", "--collector", collector,
                     "-S", whole, "-r", "none", "-o", folder,
                     "-x", "yes", "-A", sys.executable, "-S", IDENTITIES, cgroup[0], whole)
    ids = json.loads(re.search(r"^\{.*", run.stdout, re.M)[0])
    home = re.search(r"^0::(.*)", local.read("/proc/self/cgroup"), re.M)[1]
    python = os.path.basename(sys.executable)

    counters = counters_of(gavial, folder)
    assert (ids["next"] == ids["brief"]) == (scope == "machine")
    assert totals(counters["ftrace_records"]) == totals(counters["ftrace_lines"]) == sums([
        (f"parent,{ids['pid']},{home}", 1),
        (f"parent,{ids['brief']},{home}", 2),
        (f"a\\,b,{ids['brief']},{home}", 4),
        (f"parent,{ids['next']},{home}", 8),
        (f"{python},{ids['next']},{home}", 16),
        (f"helper,{ids['pid']},{cgroup[1]}", 32),
        (f"parent,{ids['pid']},{cgroup[1]}", 64),
        (f"parent,{ids['moved']},{cgroup[1]}", 128)])


@pytest.mark.parametrize("name", ["first", "other"])
def test_an_exec_by_a_thread_of_another_name_is_admitted(gavial, tmp_path, name):
    events = write_events(tmp_path / "events.xml", dict(
        counter="ftrace_kmalloc", tracepoint="kmem/kmalloc", group_by="@comm", proc="no"))
    script = f"""if 1:
        import os, pathlib, threading
        def replace():
            pathlib.Path("/proc/thread-self/comm").write_text("{name}")
            os.execv("/bin/true", ["true"])
        pathlib.Path("/proc/self/comm").write_text("first")
        threading.Thread(target=replace).start()
    """
    verdict = gavial.run("record", "--json", "-E", events, "-C", "ftrace_kmalloc", "-o",
                         tmp_path / "run.apc", "--", sys.executable, "-c", script).json()["verdict"]
    assert verdict["totals_exact"] == (name == "first"), verdict
    assert ("called exec" in json.dumps(verdict)) == (name == "other")


def test_threads_that_began_earlier_are_known(gatord, gavial, load, cpus, tmp_path):
    early = load.hold("signal", {cpus[0]: 10, cpus[1]: 4}, "--early", "--name", "early")
    with record(gatord, tmp_path, [VALUES | {"group_by": "@pid,@tid,@comm"}]) as run:
        made = early.go()
    assert totals(counters_of(gavial, run.folder)["ftrace_values"]) == {
        f"{early.pid},{tid},early": total for tid, total in made.sum_per_thread.items()}


def test_a_pid_namespace_is_refused_with_its_reason(gatord, local, tmp_path):
    events = write_events(tmp_path / "events.xml", VALUES | {"group_by": "@comm"})
    check = local.run("unshare", "--pid", "--fork", "--mount-proc", gatord.path, "-E", events,
                      "--check", status=1)
    assert re.search(r"^faulty +ftrace_values .*inside a pid namespace", check.stdout, re.M)


@pytest.mark.parametrize("collector", ["pages", "perf"])
def test_a_pair_follows_a_signal_from_its_sender(gatord, gavial, local, tmp_path, collector):
    """Signal 50 is sent 20 times, each after the one before has arrived in another process."""
    event = dict(counter="ftrace_flight", tracepoint=SIGNAL, filter="sig == 50", group_by="comm",
                 span_end="signal/signal_deliver", span_end_filter="sig == 50", proc="no",
                 span_match="pid = @tid")
    script = """if 1:
        import os, signal
        read, write = os.pipe()
        signal.signal(50, lambda *_: None)
        os.set_blocking(write, False)
        signal.set_wakeup_fd(write)
        open("/proc/self/comm", "w").write("receiver")
        if not os.fork():
            for _ in range(20):
                os.kill(os.getppid(), 50)
                os.read(read, 1)
        else:
            os.wait()"""
    with record(gatord, tmp_path, [event], *COLLECTORS[collector]) as run:
        local.run(sys.executable, "-c", script)
    series, = (s for s in counters_of(gavial, run.folder)["ftrace_flight"]["series"] if s["total"])
    assert (series["group"], series["part"], series["durations"]["count"]) == ("receiver", None, 20)


def test_percentiles_of_spans_follow_the_range(gavial, tmp_path):
    made = MadeCapture({"ftrace_spans": {"span_end": "a/c"}})
    series = made.series("ftrace_spans", TIMING)
    durations = [1000 + 37 * i * i for i in range(2000)]
    for i, duration in enumerate(durations):
        made.span(i * MS, series, i % 2, duration)
    made.end(2000 * MS)
    folder = made.write(tmp_path / "made.apc")
    assert_percentiles(counters_of(gavial, folder)["ftrace_spans"]["durations"], durations, "_ns")
    part = counters_of(gavial, folder, "--from", "500ms", "--to", "700ms")
    assert_percentiles(part["ftrace_spans"]["durations"], durations[500:700], "_ns")

    lines = gavial.run("export", "--format", "json", "--bin", "1s", "--from", "1s", folder).stdout
    first = json.loads(lines.splitlines()[0])
    assert_percentiles(first | {"percentile_error": 0.016}, durations[1000::2])


@pytest.mark.parametrize("kind", ["incident", "delta", "absolute"])
def test_the_values_of_two_ranges_are_those_of_their_samples(gatord, gavial, load, cpus, tmp_path,
                                                             kind):
    """Every value is 7, so a range's count shows whether it has the same bins as its total."""
    with record(gatord, tmp_path, [VALUES | {"class": kind}]) as run:
        load.fire("signal", {cpus[0]: 200}, "--value", 7, "--sleep-us", 200)
    times = [value.time for value in run.capture.values("ftrace_values") if value.value]
    cut = f"{times[len(times) // 2] // MS}ms"
    parts = [counters_of(gavial, run.folder, flag, cut)["ftrace_values"]
             for flag in ("--to", "--from")]
    counts = [part["values"]["count"] for part in parts]
    assert sum(counts) == 200 and all(counts)
    assert kind == "absolute" or [part["total"] for part in parts] == [7 * n for n in counts]


def test_an_older_capture_says_how_coarse_it_is(gavial, tmp_path):
    made = MadeCapture({"ftrace_spans": {"span_end": "a/c"}})
    durations = [1024, *[2047] * 98, 5000]
    made.messages.append(packed(4, 0, made.series("ftrace_spans", TIMING), 0, -1, 0,
                                sum(durations), 1024, 5000, 0b101, 99, 1))
    made.end(MS)
    folder = made.write(tmp_path / "made.apc")
    found = counters_of(gavial, folder)["ftrace_spans"]["series"][0]["durations"]
    assert found["percentile_error"] == 0.34
    assert_percentiles(found, durations, "_ns")
    assert re.search(r"~1\.36 us.*\n~ Within 34%", gavial.run("report", folder).stdout)
