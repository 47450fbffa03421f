"""Many, long and large things give the right number, or a verdict that says why not."""

import resource
import shutil

import pytest

from harness.events import CALLS, CALLS_EVENT, OFFSETS, OFFSETS_EVENT, write_events

QUIET = ("-S", "no", "-r", "none", "-x", "yes")
FILE = "filesystem_value"
GREATEST = 2**64 - 1


def report(gavial, capture, status=0):
    return gavial.run("report", "--json", "--strict", capture.folder, status=status).json()


def series(result, name):
    return result["counters"][name]["series"]


def problems(result):
    return [problem["kind"] for problem in result["verdict"]["problems"]]


def test_five_thousand_threads_sleep_on_one_cpu(gatord, gavial, local, cpus, tmp_path):
    events = write_events(tmp_path / "e.xml", dict(
        counter="ftrace_x", tracepoint="syscalls/sys_enter_readv", proc="no",
        span_end="syscalls/sys_exit_readv", span_match="cpu,thread"))
    capture = gatord.capture("-E", events, "-C", "ftrace_x", *QUIET, "-A", "taskset", "-c",
                             cpus[0], local.programs["sleepers"], 5000)
    assert [s["durations"]["count"] for s in series(report(gavial, capture), "ftrace_x")] == [5000]


@pytest.mark.parametrize("depth", [1, 12])
def test_long_names_are_groups_of_their_own(gatord, gavial, tmp_path, depth):
    folder = tmp_path.joinpath(*["d" * 130] * depth)
    folder.mkdir(parents=True)
    a, b = (shutil.copy("/bin/true", folder / name) for name in "ab")
    events = write_events(tmp_path / "e.xml", dict(
        counter="ftrace_x", tracepoint="sched/sched_process_exec", group_by="filename", proc="no"))
    capture = gatord.capture("-E", events, "-C", "ftrace_x", *QUIET,
                             "-A", "sh", "-c", f"{a}; {b}; {b}")
    totals = {s["group"]: s["total"] for s in series(report(gavial, capture), "ftrace_x")}
    assert (totals[str(a)], totals[str(b)]) == (1, 2)


def test_groups_past_max_groups_are_remarked_on(gatord, gavial, load, cpus, tmp_path):
    events = write_events(tmp_path / "e.xml", CALLS_EVENT | dict(
        group_by="offset", max_groups=10, proc="no"))
    capture = gatord.capture("-E", events, "-C", CALLS, *QUIET,
                             "-A", *load.argv("fadvise", {cpus[0]: 100}))
    totals = {s["group"]: s["total"] for s in series(report(gavial, capture), CALLS)}
    assert totals == {str(value): 1 for value in range(1, 11)} | {"other": 90}
    assert "raise max_groups" in gavial.run("report", capture.folder).stdout


@pytest.mark.usefixtures("load")
def test_new_groups_cost_linear_time(gatord, tmp_path):
    """In CPU time, with room to spare: ten times the groups once took 29 times as long."""
    names = [f"ftrace_x{i}" for i in range(20)]
    events = write_events(tmp_path / "e.xml", *(CALLS_EVENT | dict(
        counter=name, group_by="offset", max_groups=4096, proc="no") for name in names))

    def seconds(groups):
        program = f"import os\nfor i in range({groups}): os.posix_fadvise(fd, i << 48, 1, 0)"
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        gatord.run("-E", events, "-C", ",".join(names), *QUIET, "-o", "x.apc", "-A",
                   "/usr/bin/python3", "-Sc", "fd = (file := open('/bin/sh')).fileno()\n" + program)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    assert seconds(4090) < 15 * seconds(409)


@pytest.mark.parametrize("value", [2**62, GREATEST])
@pytest.mark.parametrize("per_cpu", ["yes", "no"])
@pytest.mark.usefixtures("load")
def test_plain_bins_do_not_wrap(gatord, gavial, tmp_path, value, per_cpu):
    events = write_events(tmp_path / "e.xml", dict(
        counter=OFFSETS, tracepoint="syscalls/sys_enter_fadvise64", arg="len", per_cpu=per_cpu))
    program = ("import ctypes\nfor _ in range(100): ctypes.CDLL(None).posix_fadvise64("
               f"-1, ctypes.c_int64(0), ctypes.c_uint64({value}), 0)")
    capture = gatord.capture("-E", events, "-C", OFFSETS, *QUIET, "--protocol", 23,
                             "-A", "/usr/bin/python3", "-Sc", program)
    assert capture.total(OFFSETS) == 100 * value
    assert series(report(gavial, capture), OFFSETS)[0]["total"] == 100 * value


def file_capture(gatord, tmp_path, text, *flags, command=("true",), **attributes):
    (tmp_path / "value").write_text(text)
    events = write_events(tmp_path / "e.xml", {
        "counter": FILE, "path": tmp_path / "value", "class": "absolute", "per_cpu": "no",
        "proc": "no"} | attributes)
    return gatord.capture("-E", events, "-C", FILE, *QUIET, *flags, "-A", *command)


@pytest.mark.parametrize("text, regex, value", [
    (f"{GREATEST}\n", None, GREATEST),
    ("limit 0x8000000000000000\n", "limit (0x[0-9]+)", 2**63),
    ("other 1\n" * 511 + "free 123456\n", "free ([0-9]+)", 123456),
    ("other 1\n" * 5000 + "free 17\n", "free ([0-9]+)", 17),
    ("free 17\n" + "other 1\n" * 9000, "free ([0-9]+)", 17),
], ids=["greatest", "hexadecimal", "across_4k", "at_40k", "early_in_72k"])
def test_a_file_gives_its_number(gatord, gavial, tmp_path, text, regex, value):
    level, = series(report(gavial, file_capture(gatord, tmp_path, text, regex=regex)), FILE)
    assert level["min"] == level["max"] == value


@pytest.mark.parametrize("text, flags, later, regex", [
    (f"{2**64}\n", [], "true", None),
    ("5\n", [], f"echo {GREATEST} 1<>value", None),
    (f"{GREATEST}\n", [], "echo -1 1<>value", None),
    (f"{GREATEST}\n", ["--protocol", 23], "true", None),
    ("other 1\n" * 9000 + "free 17\n", [], "true", "free ([0-9]+)"),
], ids=["65_bits", "grows", "goes_negative", "plain", "at_72k"])
def test_or_the_verdict_says_why_not(gatord, gavial, tmp_path, text, flags, later, regex):
    capture = file_capture(gatord, tmp_path, text, *flags, regex=regex,
                           command=("sh", "-c", f"cd {tmp_path}; {later}"))
    assert problems(report(gavial, capture, 3)) == ["limit"]


@pytest.mark.parametrize("flags", [[], ["--resolution", "60s"]], ids=["default", "asked"])
def test_levels_go_into_bins_when_the_user_asks(gatord, gavial, load, cpus, tmp_path, flags):
    events = write_events(tmp_path / "e.xml", OFFSETS_EVENT | {"class": "absolute"})
    capture = gatord.capture("-E", events, "-C", OFFSETS, *QUIET, *flags,
                             "-A", *load.argv("fadvise", {cpus[0]: 1500}))
    every = [*range(1, 1001), *range(1, 501)]
    assert [v.value for v in capture.values(OFFSETS)] == ([1, 1000, 500] if flags else every)
    assert ("approximate" in gavial.run("report", capture.folder).stdout) == bool(flags)


@pytest.mark.parametrize("flags", [[], ["--resolution", "60s"]], ids=["default", "asked"])
def test_gavial_asks_for_them_only_if_the_user_does(gavial, load, cpus, tmp_path, flags):
    events = write_events(tmp_path / "e.xml", OFFSETS_EVENT | {"class": "absolute"})
    gavial.run("record", "-E", events, "-C", OFFSETS, "-o", "x.apc", *flags,
               "--", *load.argv("fadvise", {cpus[0]: 1500}))
    verdict = gavial.run("report", "--json", "x.apc").json()["verdict"]
    assert any("approximate" in remark for remark in verdict["remarks"]) == bool(flags)
    gavial.run("report", "x.apc", "--fail-if", f"{OFFSETS}.mean > 1001")
    gavial.run("report", "x.apc", "--fail-if", f"{OFFSETS}.mean > 999", status=1 if flags else 0)
