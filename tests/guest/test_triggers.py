"""The shipped flight recorder, against real trouble."""

import shutil
import subprocess

import pytest

from harness import SOURCE, wait_until
from harness.snapshots import snapshots_in, whole_report

GROUP = "/tmp/groups/trouble"


@pytest.mark.needs("test modules")
@pytest.mark.differs_with("machine checks")
def test_the_example_keeps_the_evidence(guest, gatord, gavial, load, tmp_path):
    example = shutil.copytree(SOURCE / "examples/flight-recorder", tmp_path / "example")
    flags = subprocess.check_output(["sh", "-c", '. "$0"; echo $GATORD_OPTIONS',
                                     example / "gatord.default"], text=True).split()
    guest.insmod("fake_thermal")
    guest.sh(f"""mkdir -p /tmp/groups; mount -t cgroup2 none /tmp/groups; mkdir {GROUP}
        echo +cpu +memory >/tmp/groups/cgroup.subtree_control; echo 8M >{GROUP}/memory.max""")
    guest.undo.append(f"""rmdir {GROUP}; echo -cpu -memory >/tmp/groups/cgroup.subtree_control
        umount /tmp/groups""")
    inside = ["sh", "-c", f'echo $$ >{GROUP}/cgroup.procs; exec "$@"', "sh"]
    folder = tmp_path / "snapshots"
    # An emulated CPU can be held up for any time, which must not use up that trigger's turn.
    daemon = gatord.serve(*flags, "--snapshots", folder, "--snapshot-rate-limit", 0, "-E", example)

    expected = {"ftrace_oom_kill is 1 ", "ftrace_thermal_trip is 1 ",
                "ftrace_run_queue_delay[starved] is "}
    if guest.has("machine checks"):
        guest.inject_mce(cpu=1)
        expected.add("ftrace_machine_check is 1 ")
    else:
        assert "mce/mce_record" in daemon.stderr
    guest.write("/sys/module/fake_thermal/parameters/temperature", 90000)
    victim = guest.run(*inside, "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1",
                       status=None)
    assert victim.returncode == -9
    # The first wait is for the rest of a period, and only the second for nearly a whole one.
    guest.write(f"{GROUP}/cpu.max", "100000 1000000")
    guest.run(*inside, *load.argv("spin", {0: 250}, "--name", "starved"))

    reports = {}

    def all_are_marked():
        reports.update({path: whole_report(gavial, path) for path in snapshots_in(folder)
                        if path not in reports})
        texts = [mark["text"] for report in reports.values()
                 for mark in report["capture"]["triggers"]]
        return all(any(text.startswith(start) for text in texts) for start in expected)

    wait_until(all_are_marked, lambda: f"{expected} from {daemon}")
    for path, report in reports.items():
        for cause in {mark["cause"] for mark in report["capture"]["triggers"]}:
            assert report["counters"][cause]["total"] > 0
            logs = [s for s in report["counters"][cause]["series"] if s["kind"] == "log"]
            assert cause == "ftrace_run_queue_delay" or logs[0]["total"] > 0
