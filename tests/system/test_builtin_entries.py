"""The built-in entries for the kernel's subsystems, and the cookbook of docs/events-xml.md."""

import contextlib
import mmap
import os
import pathlib
import re
import shutil
import signal
import socket
import sys

import pytest

from capturing import QUIET, WHOLE_MACHINE, thread_states
from harness import SOURCE, need_tool, wait_until
from harness.events import write_events
from test_values import cgroup  # noqa: F401

WORK = [sys.executable, "-S", pathlib.Path(__file__).with_name("known_work.py")]
DISK_BYTES = 30 * 4096 + 10 * 65536


def results(gavial, folder):
    """For each counter, the series by the names of their groups."""
    report = gavial.run("report", "--json", folder).json()
    assert report["verdict"]["totals_exact"], report["verdict"]
    return {name: {series.get("group_name") or series["group"]: series
                   for series in counter["series"] if not series["part"]}
            for name, counter in report["counters"].items()}


def totals(groups, start=""):
    return {name: series["total"] for name, series in groups.items()
            if name.startswith(start) and series["total"]}


@pytest.fixture
def disk(local, tmp_path):
    need_tool("losetup")
    (tmp_path / "disk").write_bytes(bytes(4 << 20))
    path = local.run("losetup", "--find", "--show", tmp_path / "disk").stdout.strip()
    yield pathlib.Path(path)
    local.run("losetup", "--detach", path)


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_run_queue_delay_is_the_schedulers_own(gatord, gavial, local, cpus, collector):
    """Two rivals are both woken and preempted, and /proc has their waits and their runs."""
    def stopped_with():
        wait_until(lambda: all(thread_states(rival.pid) == {"T"} and
                               local.read(f"/proc/{rival.pid}/syscall").strip() != "running"
                               for rival in rivals), "a stop")
        rows = [local.read(f"/proc/{rival.pid}/schedstat").split() for rival in rivals]
        return [sum(int(row[column]) for row in rows) for column in (1, 2)]

    rivals = [local.start(*WORK, f"rival={cpus[0]}") for _ in range(2)]
    before = stopped_with()
    with gatord.recording("-C", "ftrace_run_queue_delay", "--collector", collector,
                          *QUIET) as recording:
        for rival in rivals:
            rival.send_signal(signal.SIGCONT)
        wait_until(lambda: all("done" in rival.stdout for rival in rivals), "the work")
        waited_ns, runs = (now - then for now, then in zip(stopped_with(), before))
    for rival in rivals:
        rival.stop(signal.SIGKILL)
    found = results(gavial, recording.folder)["ftrace_run_queue_delay"]
    series = gavial.run("report", "--json", recording.folder).json()["counters"][
        "ftrace_run_queue_delay"]["series"]
    # Some kernels record nothing while certain threads run, which leaves the other half unmatched.
    unmatched = sum(each["total"] for each in series
                    if each["part"] and each["group"] in ("gv-rival", "other"))
    count, total_ns = found["gv-rival"]["durations"]["count"], found["gv-rival"]["total"]
    assert runs / 2 < count <= runs <= count + unmatched
    assert count < runs or total_ns == pytest.approx(waited_ns, rel=0.25)
    assert not totals(found, "swapper")


def test_block_requests_are_those_of_diskstats(gatord, gavial, local, disk):
    def requests():
        columns = local.read(f"/sys/block/{disk.name}/stat").split()
        return int(columns[0]) + int(columns[4])

    names = "ftrace_block_latency,ftrace_block_size,ftrace_block_queue_depth,ftrace_workqueue_time"
    with gatord.recording("-C", names, *QUIET) as recording:
        before = requests()
        local.run(*WORK, f"disk={disk}")
        made = requests() - before
    found = results(gavial, recording.folder)
    latency, size, depth = (found[name][disk.name] for name in names.split(",")[:3])
    assert latency["durations"]["count"] == size["values"]["count"] == made == 40
    assert (size["total"], size["values"]["p50"], size["values"]["max"]) == (
        DISK_BYTES // 512, 8, 128)
    assert (depth["max"], depth["last"]) == (1, 0)
    assert totals(found["ftrace_workqueue_time"], "loop_")
    assert re.search(rf"^ftrace_block_size\[{disk.name}\] .* 65,536$",
                     gavial.run("report", recording.folder).stdout, re.M)


def test_system_calls_by_name(gatord, gavial, tmp_path):
    gatord.run("-C", "ftrace_syscall_count,ftrace_syscall_time,ftrace_syscall_errors", *QUIET,
               "-o", tmp_path / "run.apc", "-S", "no", "-x", "yes", "-A", *WORK, "errors")
    found, name = results(gavial, tmp_path / "run.apc"), "sched_get_priority_min"
    assert found["ftrace_syscall_count"][name]["total"] == 50
    assert found["ftrace_syscall_time"][name]["durations"]["count"] == 50
    assert totals(found["ftrace_syscall_errors"], name) == {f"{name},EINVAL": 25}


def test_page_cache_misses_count_every_page_of_a_folio(gatord, gavial, local, disk, tmp_path):
    """The disk's cache is dropped at its last close, and read-ahead stops at its end."""
    gatord.run("-C", "ftrace_page_cache_misses,derived_page_cache_pages", *QUIET,
               "-o", tmp_path / "run.apc", "-S", "no", "-x", "yes", "-A", "cksum", disk)
    counters = gavial.run("report", "--json", tmp_path / "run.apc").json()["counters"]
    folios = totals(results(gavial, tmp_path / "run.apc")["ftrace_page_cache_folios"])
    pages = sum(count << int(order) for order, count in folios.items())
    assert counters["derived_page_cache_pages"]["value"] == pages >= (4 << 20) // mmap.PAGESIZE
    assert counters["ftrace_page_cache_misses"]["total"] == sum(folios.values())


def test_drops_and_retransmits(gatord, gavial):
    """A server whose queue is full drops a SYN, which is sent again after a second."""
    def retransmitted():
        names, values = re.findall(r"^Tcp: (.*)", pathlib.Path("/proc/net/snmp").read_text(), re.M)
        return int(values.split()[names.split().index("RetransSegs")])

    names = "ftrace_tcp_retransmits,ftrace_packet_drops,ftrace_packet_drop_sites"
    with gatord.recording("-C", names, *QUIET) as recording:
        before = retransmitted()
        with socket.create_server(("127.0.0.1", 0), backlog=0) as server, \
                socket.create_connection(server.getsockname()), contextlib.ExitStack() as held:
            for _ in range(3):
                late = held.enter_context(socket.socket())
                late.settimeout(0.07)
                late.connect_ex(server.getsockname())
            wait_until(lambda: retransmitted() >= before + 3, "the retransmits")
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for _ in range(20):
                sender.sendto(b"x", ("127.0.0.1", 9))
    retransmits, drops, sites = map(results(gavial, recording.folder).get, names.split(","))
    # Other network namespaces count too. tests/guest has exact numbers of drops.
    assert retransmits[None]["total"] >= 1
    assert drops["NO_SOCKET"]["total"] >= 20
    assert sum(total for name, total in totals(sites).items() if "udp" in name) >= 20


def test_spans_that_an_application_cannot_see_are_admitted(gatord, gavial, tmp_path):
    gatord.run("-C", "ftrace_block_latency", *QUIET, "-o", tmp_path / "run.apc", "-S", "no",
               "-x", "yes", "-A", "true")
    report = gavial.run("report", "--strict", tmp_path / "run.apc", status=3)
    assert "ftrace_block_latency follows only" in report.stdout + report.stderr


def test_the_cookbook(gatord, gavial, local, disk, tmp_path):
    page = (SOURCE / "docs/events-xml.md").read_text().split("\n## Cookbook\n")[1].split("\n## ")[0]
    (tmp_path / "cookbook.xml").write_text("".join(re.findall(r"```xml\n(.*?)```", page, re.S)))
    names = re.findall(r'counter="(\w+)"', page)
    program, port = shutil.copy(shutil.which("true"), tmp_path), local.new_port()[0]
    steps = [f"execs={program}", "sleeps", f"connects={port}", f"disk={disk}"]

    # On a busy machine, everybody's system calls could fill the rings.
    frequent = ["ftrace_syscount", "ftrace_read_sizes", "ftrace_failed_opens",
                "ftrace_killsnoop", "ftrace_funclatency"]
    found = {}
    for chosen, flags, work in (
            (frequent, ["-S", "no", *QUIET], ["calls", "reads", "opens", "kills", "shell"]),
            (sorted(set(names) - set(frequent)), WHOLE_MACHINE, steps)):
        folder = tmp_path / f"{len(found)}.apc"
        gatord.run("-E", "cookbook.xml", "-C", ",".join(chosen), *flags, "-o", folder, "-x", "yes",
                   "-A", *WORK, *work)
        found |= results(gavial, folder)

    def spans(name, group):
        return found.pop(name)[group]["durations"]

    assert found.pop("ftrace_syscount")["gv-calls"]["total"] == 1001
    sizes = found.pop("ftrace_read_sizes")["gv-reads"]
    assert [sizes["total"], sizes["values"]["p90"], sizes["values"]["p99"]] == [49960, 100, 4096]
    assert totals(found.pop("ftrace_failed_opens"), "gv-opens") == {
        "gv-opens,ENOENT": 7, "gv-opens,ENOTDIR": 3}
    assert found.pop("ftrace_execsnoop")[str(program)]["total"] == 3
    assert totals(found.pop("ftrace_killsnoop"), "gv-kills,gv-kills") == {
        "gv-kills,gv-kills,SIGUSR1": 6}
    assert found.pop("ftrace_bitesize")["gv-disk"]["total"] == DISK_BYTES // 512
    assert spans("ftrace_funclatency", None)["count"] == 4
    assert spans("ftrace_tcpconnlat", str(port))["count"] == 8
    asleep, running = (spans(f"ftrace_{name}", "gv-sleeps") for name in ("offcpu", "cpudist"))
    assert min(asleep["count"], running["count"]) >= 10
    assert running["min_ns"] < 4e6 < asleep["max_ns"]
    assert len(names) == 10 and not found.keys() & set(names)


def test_a_first_thread_that_moves_alone(gatord, gavial, local, cgroup, tmp_path):  # noqa: F811
    folder, path = cgroup
    events = write_events(tmp_path / "events.xml", dict(
        counter="ftrace_where", tracepoint="syscalls/sys_enter_fadvise64", arg="len", proc="no",
        filter="offset == 0x6761", group_by="@cgroup"))
    local.sh(f"mkdir {folder}/part && echo threaded > {folder}/part/cgroup.type")
    mover = None
    try:
        with gatord.recording("-E", events, "-C", "ftrace_where", *QUIET) as recording:
            mover = local.start(*WORK, f"threads={folder}")
            wait_until(lambda: mover.stdout.count("advised") == 2, "both threads")
    finally:
        if mover:
            mover.stop(signal.SIGKILL)
        os.rmdir(folder / "part")
    assert totals(results(gavial, recording.folder)["ftrace_where"]) == {
        f"{path}/part": 1, path: 2}


def test_misuses_of_further_events_are_explained(gatord, tmp_path):
    span = dict(tracepoint="sched/sched_wakeup", span_end="sched/sched_switch", proc="no",
                span_match="pid=next_pid")
    cases = {
        "span_also needs span_end": dict(tracepoint="sched/sched_wakeup", span_also="a/b"),
        "with a semicolon before": dict(span, span_also="a/b, c/d"),
        "must have the form group/event,": dict(span, span_cancel="../b/c"),
        "at most 4 tracepoints": dict(span, span_cancel="a/b;" * 5),
        "did you mean sched/sched_wakeup_new": dict(span, span_also="sched:sched_wakeup_ne"),
        'sched_switch has no field "pid"': dict(span, span_cancel="sched/sched_switch"),
        'sched_wakeup has no field "tid"': dict(span, span_also="sched/sched_switch tid=prev_pid"),
        "never equal": dict(span, span_cancel="sched/sched_switch pid=prev_comm"),
        'filter "nothing ~ \'a;b\'"': dict(span, span_also="sched/sched_waking if nothing ~ 'a;b'"),
    }
    path = write_events(tmp_path / "bad.xml", *(
        dict(entry, counter=f"ftrace_bad{number}") for number, entry in enumerate(cases.values())))
    output = gatord.run("-E", path, "--check", status=1).stdout
    for number, words in enumerate(cases):
        assert re.search(rf"^faulty +ftrace_bad{number} .*{re.escape(words)}", output, re.M), output
