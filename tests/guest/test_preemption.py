"""Softirqs on PREEMPT_RT, where other threads can preempt them."""

import signal

import pytest

from harness import wait_until

pytestmark = pytest.mark.needs("preempt_rt")

GROSS, NET = "ftrace_softirq_time", "ftrace_softirq_net_time"
CPU = 2


def net_rx_ns(result, name):
    return sum(s["total"] for s in result["counters"][name]["series"]
               if s["group"] == "NET_RX" and not s["part"])


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_net_time_is_within_the_cpu_time_of_the_thread(guest, gatord, gavial, tmp_path, collector):
    daemon = gatord.serve()
    recording = gavial.start("record", "--target", daemon.target, "--timeout", "10m",
                             "--collector", collector, "--scheduler-trace", "no",
                             "-C", f"{GROSS},{NET}", "-o", tmp_path / "x.apc")
    wait_until((tmp_path / "x.apc").exists, lambda: f"a capture from {recording}")
    sent_ns, spun_ns = map(int, guest.run(guest.programs["preempted"], CPU).stdout.split())
    assert recording.stop(signal.SIGINT) == 0, recording

    result = gavial.run("report", "--json", "--strict", tmp_path / "x.apc").json()
    gross_ns, net_ns = net_rx_ns(result, GROSS), net_rx_ns(result, NET)
    print(f"gross {gross_ns}, net {net_ns}, sender {sent_ns}, spinner {spun_ns}")
    assert sent_ns / 20 < net_ns < sent_ns
    assert gross_ns - net_ns > spun_ns / 10
