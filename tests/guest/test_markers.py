"""Marker counters on kernels without copy_trace_marker, which read the top-level buffer."""

from harness import wait_until
from harness.events import write_events

TOP = "/sys/kernel/tracing"
NUMBERS, FRAMES = "ftrace_numbers", "ftrace_frames"
SETTINGS = f"cd {TOP}; cat tracing_on trace_clock set_event trace_options current_tracer"


def test_markers_arrive_and_another_tracer_keeps_them_and_its_settings(gatord, guest, tmp_path):
    events = write_events(tmp_path / "markers.xml",
                          dict(counter=NUMBERS, regex=r"^tracing_mark_write: ([0-9]+)$"),
                          dict(counter=FRAMES, regex=r"frame done\s$"))
    guest.undo.append(f"echo local > {TOP}/trace_clock; echo > {TOP}/trace")
    guest.write(f"{TOP}/trace_clock", "boot")
    guest.set(f"{TOP}/events/task/task_rename/enable", 1)
    guest.write(f"{TOP}/trace_marker", 1_000_000)
    before = guest.sh(SETTINGS)

    daemon = gatord.serve("-E", events)
    client = daemon.connect()
    client.start([NUMBERS, FRAMES])
    for cpu, values in [(0, "$(seq 1 50)"), (1, "7 7 'frame done' 'frame done' 'frame done'")]:
        guest.run("taskset", "-c", cpu, "sh", "-c",
                  f'for value in {values}; do echo "$value" > {TOP}/trace_marker; done')
        client.read_until(lambda capture: capture.per_cpu(NUMBERS).get(cpu))
    assert guest.sh(SETTINGS) == before
    capture = client.stop()

    assert capture.per_cpu(NUMBERS) == {0: 1275, 1: 14} and capture.total(FRAMES) == 3
    assert "miscounted" not in daemon.stderr
    assert guest.read(f"{TOP}/trace").count("tracing_mark_write") == 56
    assert guest.sh(SETTINGS) == before


def test_atrace_lines_become_phases(gatord, gavial, guest, tmp_path):
    guest.undo.append(f"echo > {TOP}/trace")
    folder = tmp_path / "run.apc"
    process = gavial.start("record", "--target", gatord.serve().target, "--markers", "yes",
                           "-C", "Linux_net_rx", "--scheduler-trace", "no", "-o", folder)
    wait_until(folder.exists, "the capture")
    guest.sh(f'mark() {{ echo "$1" > {TOP}/trace_marker; }}; for i in 1 2 3; do '
             'mark "B|$$|frame"; mark "C|$$|depth|$i"; usleep 20000; mark "E|$$"; done')
    assert process.stop() == 0

    report = gavial.run("report", "--json", folder).json()
    (phase,), (counter,) = report["phases"], report["program_counters"]
    assert (phase["name"], phase["count"]) == ("frame", 3) and phase["min_ns"] > 15e6
    assert (counter["name"], counter["count"], counter["last"]) == ("depth", 3, 3)
