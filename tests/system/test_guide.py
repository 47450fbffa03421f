"""The commands of docs/guide.md, run as they stand."""

import os
import re

from harness import BUILD, SOURCE
from harness.capture import Capture


def test_the_guide_leads_to_a_chart(local, load, tmp_path):
    """`load` only for its lock: another run of this test would add its dd to the total."""
    guide = (SOURCE / "docs/guide.md").read_text()
    environment = {"PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
    runs = [local.run("bash", "-eo", "pipefail", "-c", block, env=environment)
            for block in re.findall(r"```sh\n(.*?)```", guide, re.S)]
    listing, stat, check, report, _ = (run.stdout + run.stderr for run in runs)

    assert "sys_enter_write" in listing and re.search(r"\bcount\b", listing)
    assert re.search(r"\b1,?00\d +syscalls.sys_enter_write", stat), stat
    assert len(re.findall("^ok +ftrace_my_", check, re.M)) == 2
    assert "102,400,000" in guide and "102400000" in report.replace(",", ""), report
    assert Capture.read(tmp_path / "run.apc").total("ftrace_my_bytes") == 102_400_000
    assert "Transfers" in (tmp_path / "run.html").read_text()
