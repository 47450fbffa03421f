"""Names of values, in groups and logged records, live and saved."""

import os
import pathlib
import re
import sys

import pytest

from harness.analyses import json_lines
from harness.events import write_events

FAILS = """
import os, signal
for _ in range(30):
    try: os.fchdir(999)
    except OSError: pass
for _ in range(20):
    os.kill(os.getpid(), signal.SIGWINCH)
    for fd in os.pipe(): os.close(fd)
"""
COMMAND = sys.executable, "-ISc", FAILS


def named(report, counter):
    return {series["group_name"]: (series["group"], series["total"])
            for series in report["counters"][counter]["series"]}


def test_groups_keep_their_labels_and_gain_names(gatord, gavial, tmp_path):
    def entry(name, tracepoint, group_by, **more):
        return dict(counter=name, tracepoint=tracepoint, group_by=group_by, max_groups=999, **more)

    entries = [entry("ftrace_errors", "raw_syscalls/sys_exit", "id,ret", filter="ret < 0"),
               entry("ftrace_signals", "signal/signal_generate", "sig"),
               entry("ftrace_flags", "kmem/kmalloc", "gfp_flags"),
               entry("ftrace_sites", "kmem/kmalloc", "call_site")]
    folder = gatord.capture("-E", write_events(tmp_path / "names.xml", *entries), "-r", "none",
                            "-C", ",".join(e["counter"] for e in entries), "-A", *COMMAND).folder
    report = gavial.run("report", "--json", folder).json()

    label, total = named(report, "ftrace_errors")["fchdir,EBADF"]
    assert re.fullmatch(r"\d+,-9", label) and total == 30
    assert named(report, "ftrace_signals")["SIGWINCH"] == ("28", 20)
    assert any(re.fullmatch(r"GFP_KERNEL\w*\|.*__GFP_ZERO.*", name or "")
               for name in named(report, "ftrace_flags"))
    symbols = {}
    for line in pathlib.Path("/proc/kallsyms").read_text().splitlines():
        symbols.setdefault(line.split()[2], []).append(int(line.split()[0], 16))
    sites = named(report, "ftrace_sites")
    assert sites and None not in sites
    for name, (label, _) in sites.items():
        function, offset = name.split("+")
        assert int(label, 0) - int(offset, 16) in symbols[function]

    assert re.search(r"^ftrace_signals\[SIGWINCH\] +20 ", gavial.run("report", folder).stdout, re.M)
    for choice in "ftrace_signals[28]", "ftrace_signals[SIGWINCH]":
        rows = json_lines(gavial.run("export", "--format", "json", "-C", choice, folder))
        assert {(r["counter"], r["group_name"]) for r in rows} == {
            ("ftrace_signals[28]", "SIGWINCH")}
    assert ",ftrace_signals[28]," in gavial.run("export", "--format", "csv", folder).stdout
    for form in "html", "perfetto":
        gavial.run("export", "--format", form, "-o", tmp_path / form, folder)
        assert b"ftrace_signals[SIGWINCH]" in (tmp_path / form).read_bytes()


def test_trace_names_fields(gavial):
    events = ["-e", "raw_syscalls:sys_exit", "--filter", "ret == -9", "-e", "signal_generate",
              "--filter", "sig == 28", "-e", "kmem:kmalloc"]
    text = gavial.run("trace", *events, "--", *COMMAND).stdout
    assert len(re.findall(r"sys_exit: NR \d+ = -9 \[id=fchdir ret=EBADF\]$", text, re.M)) == 30
    assert text.count("[sig=SIGWINCH]") == 20
    assert re.search(r"call_site=\w+\+0x\w+ ", text) and "call_site=0x" not in text

    *hits, _ = json_lines(gavial.run("trace", "--json", *events[:4], "--", *COMMAND))
    assert hits[-1]["names"] == {"id": "fchdir", "ret": "EBADF"}
    assert hits[-1]["fields"]["ret"] == -9 and "EBADF" not in hits[-1]["text"]


def test_a_device_is_named_as_its_disk(gavial, tmp_path):
    (file := tmp_path / "file").touch()
    device = file.stat().st_dev
    link = pathlib.Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
    if not link.exists():
        pytest.skip("optional: the test's folder is not on a disk")
    *hits, _ = json_lines(gavial.run("trace", "--json", "-e", "mm_filemap_add_to_page_cache",
                                     "--filter", f"i_ino == {file.stat().st_ino}", "--",
                                     "sh", "-c", f"echo text >{file}"))
    assert {hit["names"]["s_dev"] for hit in hits} == {link.resolve().name}
