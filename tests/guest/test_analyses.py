"""The analyses on Arm, on kernel functions, and on events that only a guest can be made to fire."""

import re
import signal
import time

import pytest

from harness import wait_until
from harness.analyses import READY, analysing, bracketed, by_name, check_ipi_sums
from harness.events import write_events

HOT, COLD = "vendor:mce_thermal_throttle_hot", "vendor:mce_thermal_throttle_cold"
VENDOR = "/sys/module/vendor_events/parameters"


@pytest.fixture
def target(gatord):
    return "--target", gatord.serve("--allow-definitions").target


@pytest.mark.needs("ipi events")
def test_ipis_have_names_add_up_and_agree_with_proc(guest, gavial, target, load, cpus):
    with bracketed(guest, "/proc/interrupts", gavial, "ipi", *target) as run:
        load.fire("pingpong", {cpu: 300 for cpu in cpus}, "--sleep-us", 100)
    reasons = by_name(run.result["reasons"])
    rows = re.findall(r"^ *(IPI\d+):[\d ]+(.*)$", guest.read("/proc/interrupts"), re.M)
    assert reasons.keys() <= {name for _, name in rows}
    assert sum(run.check(label, cpu["cpu"], cpu["received"])
               for label, name in rows if name in reasons for cpu in reasons[name]["per_cpu"]) > 0
    for reason in reasons.values():
        check_ipi_sums(reason)
    assert sum(r["paired"] for r in reasons.values()) > 10 * sum(
        r["unmatched"] + r["pending"] for r in reasons.values())
    assert sum(reason["wakeups"] for reason in reasons.values()) > 0


def test_softirq_counts_agree_with_proc(guest, gavial, target, load, cpus):
    with bracketed(guest, "/proc/softirqs", gavial, "softirqs", "-C", *target) as run:
        load.fire("spin", {cpu: 50 for cpu in cpus})
    assert sum(run.check(row["name"].upper(), cpu["cpu"], cpu["count"])
               for row in run.result["count"]["rows"] for cpu in row["per_cpu"]) > 0


@pytest.mark.needs("test modules")
def test_sixty_threads_sleep_in_a_recursive_kernel_function_at_once(guest, gavial, target):
    """The module makes three nested calls for each write, each with a sleep of 50 ms.

    The function's symbol is recursion_step.isra.0.
    """
    guest.insmod("recursion")
    with analysing(gavial, "functions", *target, "--timestamps", 180, "recursion_step") as run:
        guest.sh("for i in $(seq 60); do echo >/sys/kernel/debug/recursion & done; wait")
    row, = run.result["rows"]
    assert (row["count"], row["unmatched_begins"], row["unmatched_ends"]) == (180, 0, 0)
    assert run.report["verdict"]["complete"] and row["max_ns"] <= run.report["to_ns"]
    for tid in {call["tid"] for call in row["calls"]}:
        outer, middle, inner = (c["duration_ns"] for c in row["calls"] if c["tid"] == tid)
        assert min(outer - middle, middle - inner, inner) >= 49e6


def test_sixty_threads_sleep_in_one_of_the_kernels_own(guest, gavial, target, load, cpus,
                                                       tracing):
    """The default kretprobe has room for ten of them."""
    sleep_ns = 1_500_000_000
    probes = tracing.probes()
    with analysing(gavial, "functions", *target, "--timestamps", 9999, "hrtimer_nanosleep") as run:
        totals = load.fire("idle", [(cpu, 1) for cpu in cpus] * 30,
                           "--sleep-us", sleep_ns // 1000)
    row, = run.result["rows"]
    calls = [call for call in row["calls"] if call["tid"] in totals.tids]
    assert len(calls) == 60 and run.report["verdict"]["complete"]
    assert all(0.99 * sleep_ns <= call["duration_ns"] <= run.report["to_ns"] for call in calls)
    last_start = calls[-1]["time_ns"]
    assert sum(call["time_ns"] + call["duration_ns"] > last_start for call in calls) > 10
    wait_until(lambda: tracing.probes() == probes, "the probes' removal")


@pytest.mark.differs_with("32-bit kernel")
@pytest.mark.needs("arm")
def test_profile_names_the_interrupted_code_of_another_machine(gavial, target, load, tmp_path):
    copy = tmp_path / "root" / str(load.path).lstrip("/")
    copy.parent.mkdir(parents=True)
    load.machine.run("cp", load.path, copy)
    flags = ["--symfs", tmp_path / "root",
             "-e", "irq:irq_handler_entry", "--filter", 'comm == "load"']

    def rows(*more):
        with analysing(gavial, "profile", *target, *flags, *more) as run:
            load.fire("spin", {1: 500})
        return run.result["events"][0]["rows"]

    sites = rows()
    in_kernel = [row["symbol"] for row in sites if row["in_kernel"]]
    assert in_kernel and not any(symbol.startswith("0x") for symbol in in_kernel), sites
    if "[unknown]" in in_kernel:
        assert load.machine.has("32-bit kernel")
        sites = rows("--user")
    assert "load_spin" in [row["symbol"] for row in sites[:3]], sites


@pytest.mark.differs_with("32-bit kernel")
def test_kernel_stacks_hold_nothing_but_their_frames(gavial, target, load):
    process = gavial.start("profile", *target, "--folded", "-e", "sched:sched_switch")
    process.wait_for(READY)
    load.fire("idle", {1: 20}, "--sleep-us", 1000)
    assert process.stop(signal.SIGINT) == 0, process
    assert re.search(r"^load;.*;do_nanosleep_\[k\];schedule_\[k\];__schedule_\[k\] \d+$",
                     process.stdout, re.M), process.stdout
    assert not re.search(r"0x\w+_\[k\]", process.stdout)


@pytest.mark.needs("machine checks")
def test_a_machine_check_is_counted_logged_and_acted_on(guest, gavial, target, tmp_path):
    guest.sh("[ -d /sys/module/mce_inject ] || insmod /modules/mce-inject.ko")
    alerts = tmp_path / "alerts"
    action = f'echo "$GAVIAL_WATCH ${{GAVIAL_VALUE:-$GAVIAL_FIELD_STATUS}}" >>{alerts}'
    with analysing(gavial, "watch", *target, "-e", "mce:mce_record", "-C", "ftrace_mce_count",
                   "--run", action) as run:
        guest.inject_mce(cpu=1)
        wait_until(lambda: alerts.exists() and alerts.read_text().count("\n") == 2, "two alerts")
    assert sorted(alerts.read_text().splitlines()) == [
        "ftrace_mce_count 1", f"mce:mce_record {0x9c00000000000090}"]
    logged, = (line for line in run.lines if "fields" in line)
    assert logged["fields"]["cpu"] == 1 and "9c00000000000090" in logged["text"]


@pytest.mark.needs("machine checks")
def test_a_machine_check_fires_its_command_within_a_second(guest, gavial, target, tmp_path):
    """The best of a few tries, since a busy host can stall an emulated guest for any time."""
    alert = tmp_path / "alert"
    delays = []
    with analysing(gavial, "watch", *target, "-e", "mce:mce_record", "--rate-limit", 0,
                   "--run", f"touch {alert}"):
        while len(delays) < 10 and min(delays, default=1) >= 1:
            alert.unlink(missing_ok=True)
            start = time.monotonic()
            guest.inject_mce(cpu=0)
            wait_until(alert.exists, "the alert")
            delays.append(time.monotonic() - start)
    assert min(delays) < 1


@pytest.mark.needs("test modules")
def test_throttling_events_give_the_duty_cycle(guest, gavial, target):
    guest.insmod("vendor_events")
    with analysing(gavial, "trace", *target, "--between", f"{HOT},{COLD}") as run:
        guest.run("taskset", "2", "sh", "-c", f"""for i in 1 2 3 4; do
            echo $i >{VENDOR}/hot; usleep 130000; echo $i >{VENDOR}/cold; usleep 70000; done""")
    assert [(hit["event"], hit["cpu"], hit["fields"]["throttle_count"]) for hit in run.lines] == [
        (event, 1, i) for i in (1, 2, 3, 4) for event in (HOT, COLD)]
    times = [hit["time_ns"] for hit in run.lines]
    cpus = run.result["between"]["per_cpu"]
    hot_ns = sum(times[1::2]) - sum(times[::2])
    assert [cpu["time_ns"] for cpu in cpus] == [hot_ns * (cpu == 1) for cpu in guest.cpus]
    assert 4 * 129e6 <= hot_ns <= times[-1] - times[0] - 3 * 69e6
    assert cpus[1]["percent"] == pytest.approx(100 * hot_ns / run.report["to_ns"])


@pytest.mark.needs("test modules")
def test_a_drop_in_charts_a_64_bit_vendor_field(guest, gatord, tmp_path):
    guest.insmod("vendor_events")
    events = write_events(tmp_path / "vendor.xml", {
        "counter": "ftrace_throttle_count", "tracepoint": HOT.replace(":", "/"),
        "arg": "throttle_count", "class": "absolute", "proc": "no"})
    client = gatord.serve("-E", events).connect()
    client.start(["ftrace_throttle_count"])
    values = [5_000_000_000, 2**62 + 1]
    for value in values:
        guest.write(f"{VENDOR}/hot", value)
    assert [v.value for v in client.stop().values("ftrace_throttle_count")] == values


@pytest.mark.needs("test modules")
def test_watch_sees_a_zone_get_hot_through_the_catalogue(guest, gavial, gatord):
    guest.insmod("fake_thermal")
    with analysing(gavial, "watch", "--target", gatord.serve().target,
                   "-C", "ftrace_thermal_temperature", "--above", 85) as run:
        guest.write("/sys/module/fake_thermal/parameters/temperature", 90500)
        run.process.wait_for('"group"')
    assert [(line["group"], line["value"]) for line in run.lines] == [("fake", 90.5)]


def test_an_idle_cpus_residency_is_most_of_the_capture(gatord, gavial, guest, cpus, tmp_path):
    """A period counts when it ends, so the CPU is woken at both ends of the capture."""
    with gatord.recording("-r", "none", "-C", "ftrace_idle_time") as recording:
        guest.run("taskset", "-c", cpus[1], "sleep", 2)
    report = gavial.run("report", "--json", recording.folder).json()
    idle_ns = report["counters"]["ftrace_idle_time"]["per_cpu"][cpus[1]]
    assert 1e9 < idle_ns <= report["capture"]["duration_ns"]
