"""The analyses on Arm, on kernel functions, and on events that only a guest can be made to fire."""

import time

import pytest

from harness import wait_until
from harness.analyses import analysing, bracketed, by_name, check_ipi_sums
from harness.events import write_events

HOT, COLD = "vendor:mce_thermal_throttle_hot", "vendor:mce_thermal_throttle_cold"
VENDOR = "/sys/module/vendor_events/parameters"


@pytest.fixture
def target(gatord):
    return "--target", gatord.serve("--allow-definitions").target


@pytest.mark.guests("arm64-6.1", "arm64-6.12", "armhf-6.1")
def test_ipis_have_names_add_up_and_agree_with_proc(guest, gavial, target, load):
    with bracketed(guest, "/proc/interrupts", gavial, "ipi", *target) as run:
        load.fire("pingpong", {cpu: 150 for cpu in guest.cpus}, "--sleep-us", 100)
    reasons = by_name(run.result["reasons"])
    for name, label in ("Rescheduling interrupts", "IPI0"), ("Function call interrupts", "IPI1"):
        assert sum(run.check(label, cpu["cpu"], cpu["received"])
                   for cpu in reasons[name]["per_cpu"]) > 0
    for reason in reasons.values():
        check_ipi_sums(reason)
    assert sum(r["paired"] for r in reasons.values()) > 10 * sum(
        r["unmatched"] + r["pending"] for r in reasons.values())
    assert sum(reason["wakeups"] for reason in reasons.values()) > 0


@pytest.mark.guests("amd64-6.1")
def test_ipi_says_what_an_old_x86_kernel_cannot_show(guest, gavial, target, load):
    with analysing(gavial, "ipi", *target) as run:
        load.fire("pingpong", {cpu: 50 for cpu in guest.cpus})
    assert sum(reason["received"] for reason in run.result["reasons"]) > 0
    assert all(r["sent"] is None and r["latency"] is None for r in run.result["reasons"])
    assert "does not trace the sending" in run.process.stderr


@pytest.mark.guests("arm64-6.12")
def test_softirq_counts_agree_with_proc(guest, gavial, target, load):
    with bracketed(guest, "/proc/softirqs", gavial, "softirqs", "-C", *target) as run:
        load.fire("spin", {cpu: 50 for cpu in guest.cpus})
    assert sum(run.check(row["name"].upper(), cpu["cpu"], cpu["count"])
               for row in run.result["count"]["rows"] for cpu in row["per_cpu"]) > 0


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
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


@pytest.mark.guests("arm64-6.12")
def test_sixty_threads_sleep_in_one_of_the_kernels_own(guest, gavial, target, load, tracing):
    """The default kretprobe has room for ten of them."""
    sleep_ns = 1_500_000_000
    probes = tracing.probes()
    with analysing(gavial, "functions", *target, "--timestamps", 9999, "hrtimer_nanosleep") as run:
        totals = load.fire("idle", [(cpu, 1) for cpu in guest.cpus] * 15,
                           "--sleep-us", sleep_ns // 1000)
    row, = run.result["rows"]
    calls = [call for call in row["calls"] if call["tid"] in totals.tids]
    assert len(calls) == 60 and run.report["verdict"]["complete"]
    assert all(0.99 * sleep_ns <= call["duration_ns"] <= run.report["to_ns"] for call in calls)
    last_start = calls[-1]["time_ns"]
    assert sum(call["time_ns"] + call["duration_ns"] > last_start for call in calls) > 10
    wait_until(lambda: tracing.probes() == probes, "the probes' removal")


@pytest.mark.guests("arm64-6.1")
def test_profile_names_the_interrupted_code_of_another_machine(gavial, target, load, tmp_path):
    copy = tmp_path / "root" / str(load.path).lstrip("/")
    copy.parent.mkdir(parents=True)
    load.machine.run("cp", load.path, copy)
    with analysing(gavial, "profile", *target, "--symfs", tmp_path / "root",
                   "-e", "irq:irq_handler_entry", "--filter", 'comm == "load"') as run:
        load.fire("spin", {1: 500})
    rows = run.result["events"][0]["rows"]
    assert "load_spin" in [row["symbol"] for row in rows[:3]], rows
    assert any(row["in_kernel"] and not row["symbol"].startswith("0x") for row in rows)


@pytest.mark.guests("amd64-6.1")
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


@pytest.mark.guests("amd64-6.1")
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


@pytest.mark.guests("amd64-6.1")
def test_throttling_events_give_the_duty_cycle(guest, gavial, target):
    guest.insmod("vendor_events")
    with analysing(gavial, "trace", *target, "--between", f"{HOT},{COLD}") as run:
        guest.run("taskset", "4", "sh", "-c", f"""for i in 1 2 3 4; do
            echo $i >{VENDOR}/hot; usleep 130000; echo $i >{VENDOR}/cold; usleep 70000; done""")
    assert [(hit["event"], hit["cpu"], hit["fields"]["throttle_count"]) for hit in run.lines] == [
        (event, 2, i) for i in (1, 2, 3, 4) for event in (HOT, COLD)]
    times = [hit["time_ns"] for hit in run.lines]
    cpus = run.result["between"]["per_cpu"]
    hot_ns = sum(times[1::2]) - sum(times[::2])
    assert [cpu["time_ns"] for cpu in cpus] == [0, 0, hot_ns, 0]
    assert 4 * 129e6 <= hot_ns <= times[-1] - times[0] - 3 * 69e6
    assert cpus[2]["percent"] == pytest.approx(100 * hot_ns / run.report["to_ns"])


@pytest.mark.guests("amd64-6.1", "armhf-6.1")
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


@pytest.mark.guests("arm64-6.1")
def test_watch_sees_a_zone_get_hot_through_the_catalogue(guest, gavial, gatord):
    guest.insmod("fake_thermal")
    with analysing(gavial, "watch", "--target", gatord.serve().target,
                   "-C", "ftrace_thermal_temperature", "--above", 85) as run:
        guest.write("/sys/module/fake_thermal/parameters/temperature", 90500)
        run.process.wait_for('"group"')
    assert [(line["group"], line["value"]) for line in run.lines] == [("fake", 90.5)]


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
def test_an_idle_cpus_residency_is_most_of_the_capture(gatord, gavial, guest, cpus, tmp_path):
    """A period counts when it ends, so the CPU is woken at both ends of the capture."""
    with gatord.recording("-r", "none", "-C", "ftrace_idle_time") as recording:
        guest.run("taskset", "-c", cpus[1], "sleep", 2)
    report = gavial.run("report", "--json", recording.folder).json()
    idle_ns = report["counters"]["ftrace_idle_time"]["per_cpu"][cpus[1]]
    assert 1e9 < idle_ns <= report["capture"]["duration_ns"]
