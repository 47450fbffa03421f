"""gatord --metrics, as Prometheus and its tools see it."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import urllib.parse

import pytest

from harness import SOURCE, TIMEOUT_S, events, need_tool, wait_until
from harness.privilege import assert_held_by_nobody, tcp_connections
from serving import MEMORY, has_ended, is_served, loopback_addresses, only_child

EXAMPLES = SOURCE / "examples/prometheus"
SUM = f"gavial_{events.SUM}_total"
LOST = "gavial_capture_lost_events_total"


def fetch(address, path="/metrics", method="GET", source=None):
    with contextlib.closing(http.client.HTTPConnection(
            *address, timeout=TIMEOUT_S, source_address=source and (source, 0))) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def values(daemon, name):
    """Labels, as text -> value."""
    status, page = fetch(daemon.metrics)
    assert status == 200
    return {labels: float(value)
            for labels, value in re.findall(rf"^{name}(?:\{{(.*)\}})? (\S+)$", page, re.M)}


def total(daemon, name):
    return sum(values(daemon, name).values())


@pytest.fixture
def serve(gatord, local, load_events):
    if "not supported" in gatord.run("--metrics", ":1", "-h", status=None).stderr:
        pytest.skip("gatord was built without GAVIAL_METRICS")

    def start(counters, *flags):
        _, address = local.new_port()
        daemon = gatord.serve("-E", load_events, "--metrics", "%s:%d" % address, *flags,
                              *(["-C", ",".join(counters)] if counters else []))
        daemon.metrics = address
        return daemon

    return start


def test_totals_are_exact_while_a_host_captures(serve, load, cpus):
    daemon = serve([events.SUM, MEMORY])
    assert set(values(daemon, SUM).values()) == set(values(daemon, LOST).values()) == {0}
    before = load.fire("signal", {cpus[0]: 700})
    with daemon.connect() as client:
        client.start([events.SUM])
        during = load.fire("signal", {cpus[1]: 300})
        assert client.stop().total(events.SUM) == during.sum

    wait_until(lambda: total(daemon, SUM) >= before.sum + during.sum, "the totals")
    assert {labels: value for labels, value in values(daemon, SUM).items() if value} == {
        f'cpu="{cpus[0]}"': before.sum, f'cpu="{cpus[1]}"': during.sum}
    assert wait_until(lambda: total(daemon, "gavial_linux_meminfo_memfree_bytes"), "a gauge") > 1e6
    assert daemon.stop() == 0 and "ERROR" not in daemon.stderr


def test_a_span_is_a_histogram(serve, load, cpus, tmp_path):
    span = events.write_events(tmp_path / "span.xml", dict(
        counter="ftrace_span", tracepoint="syscalls/sys_enter_fadvise64", filter="len == 1",
        span_end="syscalls/sys_exit_fadvise64", span_match="thread"))
    daemon = serve(["ftrace_span"], "-E", span)
    load.fire("fadvise", {cpus[0]: 400})
    wait_until(lambda: total(daemon, "gavial_ftrace_span_seconds_count") >= 400, "the spans")
    buckets = values(daemon, "gavial_ftrace_span_seconds_bucket")
    assert buckets[f'cpu="{cpus[0]}",le="+Inf"'] == 400
    assert 0 < total(daemon, "gavial_ftrace_span_seconds_sum") < TIMEOUT_S


def test_promtool_finds_no_fault_with_the_built_in_counters(serve, gatord, local, tmp_path):
    listed = re.findall(r"^ {6}\* (\w+) ", gatord.run("--print", "counters").stdout, re.M)
    wanted = re.compile("Linux_(mem|net|block)|PERF_COUNT_SW_|ftrace_(softirq|ipi|idle|mce|therm)")
    hostile = events.write_events(tmp_path / "hostile.xml", dict(
        counter="ftrace_hostile", tracepoint="task/task_rename", group_by="newcomm",
        description='"\\\n# TYPE x'))
    daemon = serve(["ftrace_hostile", *filter(wanted.match, listed)], "-E", hostile)
    local.run("/usr/bin/python3", "-c",
              r'''open("/proc/self/comm", "wb").write(b'zq"} 1\n\\\xff')''')
    wait_until(lambda: "zq" in str(values(daemon, "gavial_ftrace_hostile_total"))
               and total(daemon, "gavial_ftrace_softirq_time_seconds_count")
               and total(daemon, "gavial_perf_count_sw_page_faults_total"), "values of each kind")

    (tmp_path / "page").write_text(fetch(daemon.metrics)[1])
    run = local.run("sh", "-c", '"$0" check metrics < page', need_tool("promtool"))
    assert run.stdout + run.stderr == ""


def test_prometheus_scrapes_two_daemons_with_the_example_configuration(serve, local, load, cpus):
    daemons = [serve([events.SUM]), serve([events.SUM], "--collector", "perf")]
    targets = ["%s:%d" % daemon.metrics for daemon in daemons]
    shutil.copy(EXAMPLES / "alerts.yml", local.folder)
    configuration = (EXAMPLES / "prometheus.yml").read_text().replace("15s", "500ms")
    (local.folder / "prometheus.yml").write_text(
        configuration.replace('["127.0.0.1:9464"]', json.dumps(targets)))
    _, address = local.new_port()
    local.start(need_tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                "--web.listen-address=%s:%d" % address).wait_for("Server is ready")
    totals = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})

    def query():
        question = urllib.parse.urlencode({"query": f"sum by (instance) ({SUM})"})
        results = json.loads(fetch(address, f"/api/v1/query?{question}")[1])["data"]["result"]
        return {result["metric"]["instance"]: int(result["value"][1]) for result in results}

    wait_until(lambda: query() == dict.fromkeys(targets, totals.sum),
               lambda: f"more than {query()}")


def test_the_example_alerts_fire_when_they_should(local):
    def case(alert, series, summary, severity="warning"):
        firing = [{"exp_labels": {"instance": "a", "severity": severity},
                   "exp_annotations": {"summary": f"a {summary}"}}]
        return {"interval": "1m",
                "input_series": [{"series": series + '{instance="a",cpu="1"}',
                                  "values": "0 0 0 1+0x20"}],
                "alert_rule_test": [
                    {"eval_time": when, "alertname": alert, "exp_alerts": alerts}
                    for when, alerts in [("2m", []), ("4m", firing), ("20m", [])]]}

    (local.folder / "cases.yml").write_text(json.dumps({
        "rule_files": [str(EXAMPLES / "alerts.yml")],
        "tests": [case("MachineCheck", "gavial_ftrace_mce_count_total",
                       "reported a hardware error", "critical"),
                  case("ThermalThrottling", "gavial_ftrace_thermal_trip_count_total",
                       "has a thermal zone at a trip point"),
                  case("GavialLostEvents", LOST, "lost events, so its totals are too low")]}))
    local.run(need_tool("promtool"), "test", "rules", "cases.yml")


def test_loss_is_served(serve, load, cpus):
    daemon = serve([events.CALLS], "-Z", "4", "--collector", "ftrace")
    child = only_child(daemon, "gatord-metrics")
    os.kill(child, signal.SIGSTOP)
    try:
        load.fire("fadvise", {cpus[0]: 50_000})
    finally:
        os.kill(child, signal.SIGCONT)
    calls = f"gavial_{events.CALLS}_total"
    wait_until(lambda: total(daemon, LOST) + total(daemon, calls) >= 50_000,
               "every event to be accounted for")
    assert values(daemon, LOST)[f'cpu="{cpus[0]}"'] > 40_000


def test_http_obeys_the_allow_list_and_shrugs_off_nuisances(serve):
    with loopback_addresses("192.0.2.1", "192.0.2.2"), contextlib.ExitStack() as stack:
        daemon = serve([MEMORY], "--allow", "192.0.2.1")
        for turn in range(100):
            silent = stack.enter_context(socket.create_connection(daemon.metrics))
            with contextlib.suppress(OSError):
                silent.sendall(b"GET /met" if turn % 2 else b"\xff" * 100)

        status, text = fetch(daemon.metrics, source="192.0.2.2")
        assert status == 403 and "--allow" in text and "gavial_" not in text
        assert [fetch(daemon.metrics, *request, source="192.0.2.1")[0] for request in [
            ("/metrics", "GET"), ("/metrics", "HEAD"), ("/metrics", "POST"), ("/", "GET")]
        ] == [200, 200, 405, 404]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_metrics_start_again_if_their_process_ends(serve, load, cpus, tracing, number):
    daemon = serve([events.SUM])
    before = tracing.instances()
    os.kill(only_child(daemon, "gatord-metrics"), number)
    daemon.wait_for("^WARN: the metrics process has stopped")
    assert is_served(daemon)
    assert total(daemon, SUM) == 0
    totals = load.fire("signal", {cpus[0]: 100})
    wait_until(lambda: total(daemon, SUM) == totals.sum, "the totals")
    assert before and not set(before) & set(tracing.instances())
    assert daemon.stop() == 0 and not tracing.instances()


@pytest.mark.parametrize("counters", [[events.SUM], []])
def test_restarted_metrics_keep_their_counters(serve, load, load_events, cpus, tmp_path, counters):
    stored = '<configurations revision="3"><configuration counter="%s"/></configurations>'
    (tmp_path / "configuration.xml").write_text(stored % events.SUM)
    daemon = serve(counters)
    (tmp_path / "configuration.xml").write_text(stored % MEMORY)
    load_events.write_text("<events><category")
    os.kill(only_child(daemon, "gatord-metrics"), signal.SIGKILL)
    daemon.wait_for("^WARN: the metrics process has stopped")
    assert values(daemon, SUM) and "memfree" not in fetch(daemon.metrics)[1]
    totals = load.fire("signal", {cpus[0]: 100})
    wait_until(lambda: total(daemon, SUM) == totals.sum, "the totals")


def test_without_a_list_the_stored_configuration_is_served(serve, tmp_path):
    (tmp_path / "configuration.xml").write_text(
        f'<configurations revision="3"><configuration counter="{events.SUM}"/>'
        '<configuration counter="On_another_board"/></configurations>')
    assert values(serve([]), SUM)


def test_mistakes_stop_the_daemon_before_it_is_ready(serve, gatord):
    taken = "%s:%d" % serve([MEMORY]).metrics
    for flags, text in [(["--metrics", taken], "in use"),
                        (["--metrics", "127.0.0.1:9464", "-C", "Nonesuch"], "Nonesuch")]:
        run = gatord.run(*flags, status=1)
        assert text in run.stderr and "Gator ready" not in run.stdout


def test_a_named_value_and_a_pmu_event(serve, load, cpus, tmp_path):
    entries = events.write_events(
        tmp_path / "named.xml",
        events.SUM_EVENT | dict(counter="ftrace_named", regex="", group_by="sig", per_cpu="no"))
    daemon = serve(["ftrace_named", "pmu_cpu_clock"], "-E", entries)
    sent = load.fire("signal", {cpus[0]: 100}).sum
    wait_until(lambda: values(daemon, "gavial_ftrace_named_total").get(
        'group="23",group_name="SIGURG"') == sent, "the named group")
    wait_until(lambda: total(daemon, "gavial_pmu_cpu_clock_seconds_total"), "the PMU's count")


def holder_of_a_scrape(local, daemon):
    with socket.create_connection(daemon.metrics) as scraper:
        scraper.sendall(b"GET /met")
        pid, = assert_held_by_nobody(local, lambda: tcp_connections(local, daemon.metrics[1]))
    return pid


def test_only_a_sandbox_holds_a_scraper_s_connection(serve, local):
    daemon = serve([MEMORY])
    server = holder_of_a_scrape(local, daemon)
    os.kill(server, signal.SIGKILL)
    daemon.wait_for("its HTTP server has failed")
    assert fetch(daemon.metrics)[0] == 200


def test_a_stalled_http_server_holds_up_neither_counting_nor_the_end(serve, local, load, cpus):
    daemon = serve([events.SUM])
    server = holder_of_a_scrape(local, daemon)
    os.kill(server, signal.SIGSTOP)
    totals = load.fire("signal", {cpus[0]: 500})
    os.kill(server, signal.SIGCONT)
    wait_until(lambda: total(daemon, SUM) == totals.sum, "the totals")
    os.kill(server, signal.SIGSTOP)
    assert daemon.stop() == 0 and has_ended(server)
