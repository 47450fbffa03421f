"""gavial stat, profile, trace and watch."""

import re
import shlex
import shutil
import signal
import statistics

import pytest

from harness import wait_until
from harness.analyses import analysing, json_lines
from harness.events import SUM, write_events
from harness.programs import Totals

SIGNAL, FADVISE = "signal:signal_generate", "syscalls:sys_enter_fadvise64"
OURS = "sig == 23 && errno != 0"
AWKWARD_NAME = "$(id);\x1b[1m\n<'\""


def script(*commands):
    return "sh", "-c", "; ".join(c if isinstance(c, str) else shlex.join(c) for c in commands)


def test_stat_counts_the_command_and_its_children_alone(gavial, load, cpus):
    load.start("fadvise", "--sleep-us", 200, f"{cpus[0]}:1000000")
    work = load.argv("fadvise", {cpus[0]: 700, cpus[1]: 300}, "--forks")
    result = gavial.run("stat", "--json", "-e", FADVISE, "--", *work).json()["stat"]
    event, = result["events"]
    assert event["count"] == 1000 and not result["whole_machine"]
    assert [event["per_cpu"][cpu]["count"] for cpu in cpus] == [700, 300]
    assert event["per_second"] == pytest.approx(1000 / result["elapsed_ns"] * 1e9)


def test_stat_takes_globs_bare_names_and_filters(gavial, load, cpus):
    with analysing(gavial, "stat", "-e", "signal_generate", "--filter", f"{OURS} && errno <= 10",
                   "-e", "signal/signal_gen*," + SIGNAL, "--filter", OURS) as run:
        load.fire("signal", {cpus[0]: 500})
    assert [(e["name"], e["count"]) for e in run.result["events"]] == [(SIGNAL, 10), (SIGNAL, 500)]


def test_stat_repeats_give_the_mean_and_its_error(gavial, load, cpus, tmp_path):
    counts = [100, 200, 300]
    work = f"echo >>runs; {shlex.join(load.argv('fadvise', {}))} {cpus[0]}:$(wc -l <runs)00"
    text = gavial.run("stat", "-r", 3, "-e", FADVISE, "--filter", "len == 1", "--", *script(work),
                      cwd=tmp_path).stdout
    error = statistics.stdev(counts) / len(counts) ** 0.5 / statistics.mean(counts)
    assert re.search(rf"^ +200 +{FADVISE} +# +[\d.,]+ K?/sec +\( \+- {error:.2%} \)", text, re.M)
    assert "(3 runs):" in text and "seconds time elapsed" in text


def test_stat_has_a_line_for_each_cpu_and_interval(gavial, local):
    text = gavial.run("stat", "-e", "sched_switch", "--per-cpu", "0.1", "2").stdout
    lines = re.findall(r"^ +(0\.[12])0{8} CPU(\d+) +[\d,]+ +sched:sched_switch +#", text, re.M)
    assert {(time, str(cpu)) for time in ("0.1", "0.2") for cpu in local.cpus} <= set(lines)


@pytest.mark.parametrize("args, status, message", [
    (["stat"], 2, "name a tracepoint"),
    (["stat", "-e", "a,,b"], 2, "not a comma list"),
    (["stat", "--filter", "a"], 2, "after the -e"),
    (["stat", "-e", "sched_swich"], 1, "did you mean sched_switch?"),
    (["stat", "-e", "sched:sched_swich"], 1, "did you mean sched/sched_switch?"),
    (["stat", "-e", "../../x:y"], 1, "group/event"),
    (["stat", "-e", SIGNAL, "--filter", 'nope == "<&>"'], 1, 'refuses the filter "nope == "<&>""'),
    (["stat", "-e", SIGNAL, "-r", "2"], 2, "--repeat needs"),
    (["profile", "-e", SIGNAL, "--sort", "size"], 2, "--sort takes"),
    (["trace", "--between", SIGNAL], 2, "two events"),
    (["trace", "--between", f"{SIGNAL},signal_generate"], 1, "the same event"),
    (["watch", "-C", "Linux_net_rx[eth0]"], 1, "has no groups"),
    (["watch", "-C", "Linux_net_rx", "--above", "5m"], 1, "is not a time"),
    (["watch", "-C", "ftrace_softirq_time[netrx]", "0.1", "1"], 0, "did you mean NET_RX?"),
    (["trace", "--between", "softirq_entry,softirq_exit", "--", "true"], 0, "add -a"),
    (["watch", "--above", "3"], 2, "after a -C"),
    (["watch", "-C", "ftrace_softirq_cont"], 1, "did you mean ftrace_softirq_count?"),
])
def test_bad_requests_are_explained(gavial, args, status, message):
    assert message in gavial.run(*args, status=status).stderr


def test_profile_splits_hits_by_command(gavial, load, cpus, tmp_path):
    work = script(load.argv("fadvise", {cpus[0]: 300}, "--name", "three"),
                  load.argv("fadvise", {cpus[1]: 100}, "--name", "one"))
    text = gavial.run("profile", "-e", FADVISE, "-o", tmp_path / "run.apc", "--", *work).stdout
    table = re.search(rf"^400 hits of {FADVISE}\n Share +Hits +Command +Shared Object +Symbol\n"
                      r"75.00% +300 +three +libc.so.6 +\[\.\] \w*(fadvise|syscall)\w*\n"
                      r"25.00% +100 +one +libc.so.6 ", text, re.M)
    assert table, text
    assert table[0] in gavial.run("report", tmp_path / "run.apc").stdout


def test_profile_names_the_code_that_an_interrupt_stopped(gavial, load, cpus):
    event, = gavial.run("profile", "--json", "-e", "timer:hrtimer_expire_entry",
                        "--", *load.argv("spin", {cpus[0]: 300})).json()["profile"]["events"]
    top = event["rows"][0]
    assert (top["symbol"], top["object"], top["in_kernel"]) == ("load_spin", str(load.path), False)
    assert sum(row["hits"] for row in event["rows"]) == event["hits"]


def test_profile_can_charge_the_code_that_entered_the_kernel(gavial, load, cpus):
    def rows(*flags):
        return gavial.run("profile", "--json", "-e", SIGNAL, "--filter", OURS, *flags, "--",
                          *load.argv("signal", {cpus[0]: 9})).json()["profile"]["events"][0]["rows"]

    assert rows("--sort", "dso") == [{"hits": 9, "percent": 100, "object": "[kernel]"}]
    row, = rows("--user", "--sort", "symbol,command")
    assert (row["symbol"], row["in_kernel"], row["command"]) == ("syscall", False, "load")


def test_profile_says_how_many_hits_a_stalled_host_missed(gavial, load, cpus):
    profile = gavial.start("profile", "--strict", "-e", FADVISE, "--filter", "len == 1")
    profile.wait_for("Hit Ctrl-C")
    profile.send_signal(signal.SIGSTOP)
    load.fire("fadvise", {cpus[0]: 400000})
    profile.send_signal(signal.SIGCONT)
    assert profile.stop(signal.SIGINT) == 3 and "raw records dropped" in profile.stderr
    shown, counted = re.search(r"^([\d,]+) of the ([\d,]+) hits", profile.stdout, re.M).groups()
    assert int(shown.replace(",", "")) < int(counted.replace(",", "")) <= 400000


def test_profile_folds_whole_stacks(gavial, load, cpus):
    text = gavial.run("profile", "--folded", "-e", SIGNAL, "--filter", OURS,
                      "--", *load.argv("signal", {cpus[0]: 50}, "--name", "a;b\n")).stdout
    stacks = re.findall(r"^a:b\\x0a;(.*) (\d+)$", text, re.M)
    assert sum(int(count) for _, count in stacks) == 50
    assert all(re.search(r"sys_rt_sigqueueinfo_\[k\];.*_\[k\]$", stack) for stack, _ in stacks)


def test_profile_takes_no_symbols_from_another_build(gavial, load, cpus, tmp_path):
    load.path = shutil.copy(load.path, tmp_path / "program")
    gavial.run("profile", "-e", "timer:hrtimer_expire_entry", "-o", tmp_path / "run.apc",
               "--", *load.argv("spin", {cpus[0]: 100}))
    assert "load_spin" in gavial.run("report", tmp_path / "run.apc").stdout
    shutil.copy(gavial.path, load.path)
    text = gavial.run("report", tmp_path / "run.apc").stdout
    assert re.search(r"program +\[\.\] 0x", text) and "another build" in text


@pytest.mark.parametrize("scope", [[], ["-a"]], ids=["command", "machine"])
def test_trace_merges_events_and_cpus_in_time_order(gavial, load, cpus, scope):
    counts = {cpu: 200 for cpu in cpus}
    work = script(shlex.join(load.argv("signal", counts, "--sleep-us", 50)) + " & " +
                  shlex.join(load.argv("fadvise", counts, "--sleep-us", 50)), "wait")
    process = gavial.run("trace", "--json", *scope, "-e", SIGNAL, "--filter", OURS,
                         "-e", FADVISE, "--filter", "len == 1", "--", *work)
    *hits, summary = json_lines(process)
    times = [hit["time_ns"] for hit in hits]
    assert times == sorted(times) and summary["trace"]["hits"] == len(hits) == 800
    for worker in Totals(process.stderr).workers:
        own = [hit for hit in hits if hit["tid"] == worker.tid]
        assert {(hit["task"], hit["cpu"]) for hit in own} == {("load", worker.cpu)}
        field = "errno" if own[0]["event"] == SIGNAL else "offset"
        assert [hit["fields"][field] for hit in own] == list(range(1, 201))


def test_trace_lines_keep_names_harmless(gavial, load, cpus):
    work = load.argv("signal", {cpus[0]: 5}, "--name", "a\x1b[1m\nb", "--main", "--value", -7)
    text = gavial.run("trace", "-n", 2, "-e", SIGNAL, "--filter", OURS, "--", *work).stdout
    line = (rf"^ *a\\x1b\[1m\\x0ab +\d+ \[{cpus[0]:03}\] +\d+\.\d{{9}}: {SIGNAL}: "
            r"sig=23 errno=-7 .*comm=a\\x1b")
    assert len(re.findall(line, text, re.M)) == 2, text


def test_trace_shows_raw_fields(gavial, load, cpus):
    work = load.argv("fadvise", {cpus[0]: 1}, "--value", 1000)
    assert "offset: 0x3e8," in gavial.run("trace", "-e", FADVISE, "--", *work).stdout
    assert " offset=1000 len=1 " in gavial.run("trace", "--raw", "-e", FADVISE, "--", *work).stdout


def test_trace_ends_when_its_reader_does(gavial, local):
    assert local.sh(f"{gavial.path} trace -e sched:sched_switch | head -n 3").count("\n") == 3


def test_between_sums_each_cpus_time_and_counts_an_open_period(gavial, load, cpus, tmp_path):
    def fire(cpu, value):
        load.fire("signal", {cpu: 1}, "--value", value)

    with analysing(gavial, "trace", "--between", f"{SIGNAL},{SIGNAL}", "-o", tmp_path / "run.apc",
                   "--begin-filter", "errno == 7001", "--end-filter", "errno == 7002") as run:
        fire(cpus[1], 7002)
        for value in 7001, 7001, 7002, 7001, 7002:
            fire(cpus[0], value)
        fire(cpus[1], 7001)
    _, begin, _, end, begin_again, end_again, still_open = (hit["time_ns"] for hit in run.lines)
    closed, opened = (run.result["between"]["per_cpu"][cpu] for cpu in cpus)
    assert (closed["periods"], closed["time_ns"]) == (2, end - begin + end_again - begin_again)
    assert closed["percent"] == pytest.approx(100 * closed["time_ns"] / run.report["to_ns"])
    assert opened["time_ns"] == run.report["to_ns"] - still_open
    assert opened["inside_at_end"] and opened["unmatched_ends"] == 1
    saved = gavial.run("report", "--json", tmp_path / "run.apc").json()["analyses"]["trace"]
    assert saved["between"] == run.result["between"] and saved["first_hits"] == run.lines


def test_watch_passes_details_in_the_environment_only(gavial, load, cpus, tmp_path):
    seen = tmp_path / "seen"
    action = f'printf "%s|" "$GAVIAL_FIELD_COMM" "$GAVIAL_FIELD_ERRNO" "$GAVIAL_CPU" >>{seen}'
    with analysing(gavial, "watch", "-e", SIGNAL, "--filter", OURS, "--rate-limit", "1h",
                   "--run", action + "; exit 5") as run:
        load.fire("signal", {cpus[1]: 100}, "--name", AWKWARD_NAME, "--main", "--value", -3)
    assert seen.read_text() == f"{AWKWARD_NAME}|-3|{cpus[1]}|"
    assert run.result["rows"] == [{"name": SIGNAL, "fired": 1, "suppressed": 99}]
    assert "exited with 5" in run.process.stderr


def test_watch_fires_when_a_level_crosses(gavial, load, cpus, tmp_path):
    events = write_events(tmp_path / "level.xml", {
        "counter": "ftrace_level", "tracepoint": "signal/signal_generate", "filter": OURS,
        "arg": "errno", "class": "absolute", "multiplier": "0.5", "proc": "no"})
    with analysing(gavial, "watch", "-E", events, "-C", "ftrace_level", "--above", 40,
                   "--rate-limit", 0) as run:
        for value in 80, 81, 200, 10, 100:
            load.fire("signal", {cpus[0]: 1}, "--value", value)
    assert [firing["value"] for firing in run.lines] == [40.5, 50]


def test_watch_fires_on_a_sum_and_stops_after_n(gavial, load, load_events, cpus, tmp_path):
    watch = gavial.start("watch", "-E", load_events, "-C", SUM, "--above", 1000, "-n", 1,
                         "--run", "echo $GAVIAL_VALUE $GAVIAL_THRESHOLD >fired", "1h", cwd=tmp_path)
    watch.wait_for("Hit Ctrl-C")
    load.fire("signal", {cpus[0]: 10}, "--value", 100)
    load.fire("signal", {cpus[1]: 1}, "--value", 1)
    assert watch.wait() == 0 and (tmp_path / "fired").read_text() == "1001 1000\n"


def test_watch_notices_silence(gavial, load, load_events, tmp_path):
    gavial.start("watch", "-E", load_events, "-C", SUM, "--below", 1, "--run", "touch quiet",
                 "0.1", cwd=tmp_path)
    wait_until((tmp_path / "quiet").exists, "the command")
