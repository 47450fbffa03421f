"""gatord's flags: what each does or why it is refused, and the lines that public scripts use."""

import json
import os
import platform
import re
import signal
import xml.etree.ElementTree as ET
from pathlib import Path

from harness import SOURCE, events, need_tool, wait_until
from harness.capture import Capture
from harness.client import Client
from harness.wire import Command, Frame, Response
from serving import MEMORY, UNIX_SOCKET, copy_of, has_ended, only_child, remaining, selected

BANNER = re.compile(r"Streamline Data Recorder v9\.7\.2 \(Build gavial-[\d.]+\)\n.+\n\n")
BRIEF = ["-S", "yes", "-r", "none", "-x", "yes", "-A", "true"]
CACHED = "Linux_meminfo_cached"
GROUP_LEADER, CPU_CLOCK = 0x7FFFFFFF, 0x7FFFFFFD


def write_session(path, **attributes):
    text = "".join(f" {name}={value}" for name, value in attributes.items())
    path.write_text(f"<session version=1 buffer_mode=streaming{text}/>")
    return path


def write_configuration(path, counter):
    path.write_text(f'<configurations revision="3"><configuration counter="{counter}"/>'
                    '</configurations>')
    return path


def test_help_and_version(gatord):
    for flag in ("-h", "--help", "--he"):
        run = gatord.run(flag)
        lines = run.stdout.splitlines()
        assert lines[2] == "Examples:" and not run.stderr
        assert len(lines) <= 80 and max(map(len, lines)) <= 80
    for flag in ("-v", "--version", "-V"):
        run = gatord.run(flag)
        assert BANNER.fullmatch(run.stdout)
        assert re.search(r"Build options:( [+-]\w+)+\n", run.stdout)
        assert ("protocol: 950" in run.stderr) == (flag == "-V")


def test_the_manual_has_every_flag(local):
    table = (SOURCE / "daemon/config/flags.c").read_text()
    flags = re.findall(r"""^\t\{ (?:'(\w)'|0), (?:"([\w-]+)"|NULL),""", table, re.M)
    assert len(flags) > 50
    page = SOURCE / "docs/man/gatord.8"
    local.run(need_tool("mandoc"), "-Tlint", page)
    items = "\n".join(re.findall(r"^\.It Fl.*", page.read_text(), re.M))
    compatibility = (SOURCE / "docs/compatibility.md").read_text()
    for letter, name in flags:
        assert not letter or re.search(rf"Fl {letter}\b", items), letter
        assert not name or re.search(rf"Fl -{name}( |$)", items, re.M), name
        assert re.search(rf"`{'--' + name if name else '-' + letter}[` ]", compatibility), name


REFUSED = {
    "--colector perf": "did you mean --collector?",
    "--co x": "ambiguous",
    "-y": "unknown flag -y",
    "stray": 'unexpected word "stray"',
    "-p": "--port needs a value",
    "--debug=yes": "takes no value",
    "-p 0": "--port", "-p 65536": "--port", "-p 8082": "annotations", "-p 8083": "annotations",
    "-o x -t -1": "--max-duration", "-o x -t soon": "--max-duration",
    "-r fast": "none|low|normal|high",
    "-u maybe": "yes or no", "-f 2": "yes or no", "-S perhaps": "yes or no", "-x x": "yes or no",
    "-k k": "yes or no", "-Y 7": "yes or no", "-O o": "yes or no", "-I often": "yes or no",
    "-g later": "yes or no", "--scheduler-trace some": "yes or no",
    "-Z 3": "power of two", "-Z 0": "--mmap-pages", "-N 0": "--num-pmu-counters",
    "-i 1,,2": "--pid", "-i me": "--pid", "-R everything": "events.xml|",
    "--resolution 5": "1ms", "--collector ebpf": "perf|ftrace|bpf", "--protocol 22": "950|23",
    "--bind example.org": "address", "--allow 10.0.0.0/33": "network", "--metrics 9464": "port",
    "--metric-mode x": "--metric-mode", "--output=": "empty",
    "-o x -C a,b -C a": "twice",
    "-A": "needs a command", "-Atrue": "needs a command", "--app=true": "takes no value",
    "-A no-such-program": "not found", "-w / -A ./true": "not found",
    "-Q a -A true": "--wait-process", "-a -A true": "--allow-command", "-S yes -I no": "--inherit",
    "-o x -a": "--output", "-o x -p 9000": "--output", "-o x --stdio": "--output",
    "-o x --allow ::1": "--output", "--stdio --bind ::1": "--stdio",
    "-o x -S no": "not system-wide", "-S no": "not system-wide", "-I poll": "not system-wide",
    "-s session.xml": "needs --output", "-C a": "needs --output",
    "--forward-raw --protocol 23": "950", "-p uds --bind ::1": "TCP", "--check -R counters": "each",
} | dict.fromkeys([
    "-o x -M basic", "-o x -W topdown", "-o x -C workflow_topdown_basic", "-o x -C a,workflow_all",
    "--metric-mode ebs", "--metric-mode strobing", "-o x -X spe0:min_latency=10", "-F 1000",
    "--smmuv3-model 0x483", "-g yes", "-l com.example", "-m Main", "-n args"], "not supported")


def test_refusals_are_one_line_with_status_1(gatord, tmp_path):
    for line, text in REFUSED.items():
        run = gatord.run(*line.split(), status=1)
        assert re.fullmatch(r"WARN: .* \(see gatord --help\)\n", run.stderr), run
        assert text in run.stderr and not run.stdout, run
    assert not list(tmp_path.glob("x*"))


def test_harmless_values_abbreviations_and_repeats_are_accepted(gatord):
    capture = gatord.capture(
        "-g", "no", "--gpu-timeline=AUTO", "--metric-mode", "auto", "-O", "yes", "-p", "8080", "-D",
        "-P", "pmus.xml", "--sample=high", "--sample-r", "LOW", "-uN", "--call-stack", "True",
        "--system-wide=y", "-A", "sh", "-c", 'echo "$@"', "sh", "-t", "--help")
    assert capture.captured.find("target").get("sample_rate") == "101"
    assert capture.captured.get("backtrace_processing") == "perf"
    assert BANNER.sub("", capture.process.stdout) == "-t --help\n"
    assert "WARN: --pmus-xml is not supported" in capture.process.stderr


def test_log_levels(gatord):
    for flags, levels in [([], set()), (["-d"], {"DEBUG"}), (["-T", "-d"], {"DEBUG", "TRACE"})]:
        daemon = gatord.serve(*flags)
        with daemon.connect() as client:
            client.ping()
        daemon.stop()
        assert set(re.findall("^(DEBUG|TRACE): ", daemon.stderr, re.M)) == levels
        assert BANNER.sub("", daemon.stdout) == "Gator ready\n"


def test_print(gatord, load_events):
    for kind, root in [("events.xml", "events"), ("Counters.XML", "counters"),
                       ("defaults.xml", "configurations")]:
        assert ET.fromstring(gatord.run("--print", kind).stdout).tag == root
    both = gatord.run("-R", "defaults.xml,counters.xml").stdout
    assert both.index("<counters") < both.index("<configurations")

    brief, detailed = (gatord.run("-E", load_events, "-R", kind).stdout
                       for kind in ("counters", "detailed-counters"))
    assert BANNER.match(brief) and re.search(rf"^      \* {events.SUM} +- Test: ", brief, re.M)
    assert "A test counter" in detailed and "A test counter" not in brief
    assert "not supported" in gatord.run("-R", "workflows").stdout


def test_events_files_and_check(gatord, load_events, tmp_path):
    def names(*flags):
        return set(re.findall(r'counter="(\w+)"', gatord.run(*flags, "-R", "events.xml").stdout))

    assert {events.SUM, "ftrace_kmem_kmalloc"} <= names("-E", load_events)
    assert {events.SUM, "ftrace_kmem_kmalloc"} & names("-e", load_events) == {events.SUM}
    assert events.SUM in gatord.run("-E", load_events, "--check").stdout

    faulty = events.write_events(tmp_path / "faulty.xml", events.SUM_EVENT | {"arg": "erno"})
    assert "erno" in gatord.run("-E", faulty, "--check", status=1).stdout
    assert re.search("^WARN: .*faulty.xml", gatord.serve("-E", faulty).stderr, re.M)
    for mode in (["-p", "9000"], ["-o", "x"], ["--stdio"], ["--check"], ["-R", "counters"]):
        assert "missing.xml" in gatord.run("-E", "missing.xml", *mode, status=1).stderr


def test_a_failure_to_print_is_an_error(gatord, local):
    run = local.run("sh", "-c", '"$0" -R events.xml > /dev/full', gatord.path, status=1)
    assert "No space left" in run.stderr


def test_probe_report(gatord, local, tmp_path):
    program = copy_of(gatord, tmp_path / "bin")
    local.run(program, "--probe-report", "-o", "x", "-C", 'no"such\\counter')
    report = json.loads((program.parent / "probe_report.json").read_text())
    assert report["os_type"] == "linux"
    assert platform.release().startswith(report["kernel_version"].removesuffix(".0"))
    assert (report["supports_strobing"], report["supports_event_inherit"]) == ("no", "yes")
    assert [a["severity"] for a in report["advice"] if 'no"such\\counter' in a["message"]] == [
        "error"]
    assert all(cluster["name"] == f"Cluster {cluster['id']}"
               for cluster in report["cpu_topology"]["clusters"])
    assert not (tmp_path / "x.apc").exists()


def test_capture_log(gatord, local, tmp_path):
    program = copy_of(gatord, tmp_path / "bin")
    local.run(program, "-L", "-o", "x", *BRIEF)
    for folder in ("bin", "x.apc"):
        assert "Ending capture..." in (tmp_path / folder / "gator-log.txt").read_text()

    local.start(program, "--capture-log").wait_for("^Gator ready$")
    for _ in range(2):
        client = Client(("127.0.0.1", 8080))
        client.start([MEMORY])
        client.stop()
        assert client.log.count(b"Ending capture...") == 1
    with Client(("127.0.0.1", 8080)) as client:
        client.send(99)
        responses = remaining(client)
    assert [code for code, _ in responses] == [Response.LOG, Response.LOG, Response.ERROR,
                                               Response.DATA]
    assert b"ERROR: unknown command 99" in client.log


def test_the_output_folders_name(gatord, tmp_path):
    (tmp_path / "plain").mkdir()
    for typed in ("plain", "dotted.apc", "slashed.apc/"):
        gatord.run("-o", typed, *BRIEF)
    assert {p.parent.name for p in tmp_path.glob("*/captured.xml")} == {
        "plain.apc", "dotted.apc", "slashed.apc"}

    gatord.run("-o", "no/parent", *BRIEF, status=1)
    assert "no-such-program" in gatord.run("-o", "plain", "-A", "no-such-program", status=1).stderr
    assert "Nonesuch" in gatord.run("-o", "plain", "-C", "Nonesuch", status=1).stderr
    assert (tmp_path / "plain").is_dir() and (tmp_path / "plain.apc/captured.xml").exists()


def test_counters_and_the_configuration_file(gatord, local, tmp_path):
    program = copy_of(gatord, tmp_path / "bin")
    stored = write_configuration(program.parent / "configuration.xml", CACHED)
    for flags, expected in [([], {CACHED}), (["-C", MEMORY], {MEMORY}),
                            (["-C", MEMORY.lower(), "-c", stored], {MEMORY, CACHED})]:
        local.run(program, "-o", "x", *flags, *BRIEF)
        assert selected(Capture.read(tmp_path / "x.apc").captured) == expected
    assert "WARN: cannot open absent.xml" in gatord.capture("-c", "absent.xml",
                                                            *BRIEF).process.stderr


def test_flags_win_over_the_session(gatord, tmp_path):
    def shape(*flags):
        captured = gatord.capture("-C", MEMORY, "-S", "yes", *flags, "-A", "true").captured
        target = captured.find("target")
        return (target.get("sample_rate"), captured.get("backtrace_processing"),
                target.get("off_cpu_profiling"))

    session = write_session(tmp_path / "session.xml", sample_rate="high", off_cpu_profiling="on")
    assert shape("-s", "unreadable.xml") == ("1009", "perf", None)
    assert shape("-s", session) == ("10007", "none", "yes")
    assert shape("-s", session, "-r", "none", "-u", "yes", "-Y", "no") == ("0", "perf", None)

    session.write_text("<session version='1' buffer_mode='vast'/>")
    assert "session.xml:1" in gatord.run("-o", "x", "-s", session, status=1).stderr


def test_the_duration_flag_wins_and_stop_on_exit_can_be_declined(gatord, tmp_path):
    session = write_session(tmp_path / "session.xml", duration=1000, stop_gator="yes")
    capture = gatord.capture("-s", session, "-C", MEMORY, "-t", "0.6", "-S", "yes", "-x", "no",
                             "-A", "true")
    assert capture.values(MEMORY)[-1].time > 0.2e9


def test_scheduler_trace_and_forward_raw(gatord, load_events):
    flags = ["-E", load_events, "-C", events.SUM]
    usual = gatord.capture(*flags, *BRIEF)
    assert "sched_switch" in usual.formats and usual.keys[events.SUM] not in usual.attrs
    assert "sched_switch" not in gatord.capture(*flags, "--scheduler-trace=no", *BRIEF).formats
    raw = gatord.capture(*flags, "--forward-raw", *BRIEF)
    assert raw.keys[events.SUM] in raw.attrs


def test_resolution(gatord, load, load_events, cpus):
    def values(resolution):
        with gatord.recording("-E", load_events, "-C", events.SUM,
                              "--resolution", resolution) as recording:
            totals = load.fire("signal", {cpus[0]: 300})
        assert recording.capture.total(events.SUM) == totals.sum
        return sum(value.tid in totals.tids for value in recording.capture.values(events.SUM))

    assert values("0") == 300
    assert values("60s") == 1


def test_collector_ring_size_and_priority(gatord, load_events, tracing):
    with gatord.recording("-E", load_events, "-C", events.SUM, "--collector", "perf",
                          "-Z", "16") as recording:
        child = only_child(recording.process)
        rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]",
                           Path(f"/proc/{child}/maps").read_text(), re.M)
        assert {(int(end, 16) - int(start, 16)) // os.sysconf("SC_PAGESIZE")
                for start, end in rings} == {16 + 1}
        assert os.getpriority(os.PRIO_PROCESS, child) == -19
        assert not tracing.instances()


def test_a_local_capture_in_the_published_protocol(gatord):
    capture = gatord.capture("--protocol", "23", "-C", MEMORY, *BRIEF)
    assert len(capture.summary.clocks) == 3 and Frame.PERF_ATTRS not in capture.frame_counts()
    assert not (capture.folder / "gavial.dat").exists()


def test_a_signal_at_any_moment_of_start_up_ends_cleanly(gatord, load_events, tracing, tmp_path):
    def blocks_signals(process):
        mask = re.search(r"SigBlk:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())
        # A sanitizer's runtime blocks every signal for a moment, before main().
        return [int(mask[1], 16) >> (n - 1) & 1 for n in (signal.SIGTERM, signal.SIGUSR2)] == [1, 0]

    for turn, mode in enumerate([["-p", "uds"]] + [["-C", events.SUM, "-o", "x"]] * 5):
        process = gatord.start("-E", load_events, *mode)
        while not blocks_signals(process):
            assert process.returncode is None, process
        for _ in range(turn * turn * 40):
            blocks_signals(process)
        assert process.stop() == 0, process
    assert Capture.read(tmp_path / "x.apc").summary
    assert not tracing.instances()


def test_a_killed_capture_process_gives_64_plus_the_signal(gatord, load_events, tracing):
    process = gatord.start("-E", load_events, "-C", events.SUM, "-o", "x")
    wait_until(tracing.instances, "the capture")
    os.kill(only_child(process), signal.SIGKILL)
    assert process.wait() == 64 + signal.SIGKILL
    assert not tracing.instances()


def test_a_local_capture_does_not_outlive_its_main_process(gatord):
    process = gatord.start("-C", MEMORY, "-o", "x")
    child = only_child(process)
    process.stop(signal.SIGKILL)
    wait_until(lambda: has_ended(child), "the capture process to end")


def test_a_headless_script_is_refused_only_for_its_android_package(gatord, local, tmp_path):
    program = copy_of(gatord, tmp_path / "bin")
    write_configuration(program.parent / "configuration.xml", MEMORY)
    line = [program, "--stop-on-exit", "yes", "--max-duration", "1", "--capture-log",
            "--output", "x.apc", "--gpu-timeline", "auto"]
    refused = local.run(*line, "--android-pkg", "com.example", "--android-activity", "Main",
                        "--activity-args", "-e a b", status=1)
    assert "--android-pkg: not supported" in refused.stderr
    local.run(*line)
    assert Capture.read(tmp_path / "x.apc").values(MEMORY)


def test_a_recorder_under_another_name_is_stopped_with_sigint(gatord, local, tmp_path):
    program = copy_of(gatord, tmp_path / "bin").rename(tmp_path / "bin/sl-record")
    process = local.start(program, "-o", "x", "-r", "normal", "-t", "0", "-S", "yes", "-C", MEMORY,
                          "--capture-log", "--pid", os.getpid(), "-w", "bin",
                          "-A", "sh", "-c", "pwd; exec sleep 600")
    process.wait_for(f"^{tmp_path}/bin$")
    assert process.stop(signal.SIGINT) == 0
    assert CPU_CLOCK in Capture.read(tmp_path / "x.apc").attrs


def test_an_automation_framework_uses_the_default_port(gatord, tmp_path):
    gatord.start("-c", write_configuration(tmp_path / "c.xml", MEMORY)).wait_for("^Gator ready$")
    client = Client(("127.0.0.1", 8080))
    client.start(wait=False, duration=1)
    assert client.finish().values(MEMORY)


def test_a_test_farm_gives_only_a_session(gatord, tmp_path):
    write_session(tmp_path / "session.xml", sample_rate="low", duration=1, target_port=8080)
    gatord.run("-s", "session.xml", "-o", "name.apc")
    assert Capture.read(tmp_path / "name.apc").perf_samples(GROUP_LEADER)


def test_an_old_script_waits_on_the_unix_socket(gatord):
    line = ["-p", "uds", "--wait-process", "gavial-absent"]
    assert "not supported" in gatord.run(*line, "-M", "Mali-G72", status=1).stderr
    gatord.serve(*line)
    client = Client(UNIX_SOCKET)
    client.start([MEMORY], wait=False)
    client.read_until(lambda _: Response.ACTIVITY_STARTED in client.codes)
    client.send(Command.STOP)
    client.finish()
