"""Stands in for `Streamline-cli -report X.apc -timeline -o DIR`, as far as its output is known.

It reads the capture with the tests' own decoder. MOCK_FAULTS gives each capture's fault, in JSON.
"""

import json
import os
import sys
from pathlib import Path

from harness.capture import Capture, sums

COUNTER = "ftrace_known"


def bins(capture, entry):
    """Millisecond -> sum. Like Streamline, it evaluates an entry that still has a tracepoint."""
    if not entry.get("tracepoint"):
        return sums((value.time // 10**6, value.value) for value in capture.values(COUNTER))
    form = capture.formats[entry.get("tracepoint").partition("/")[2]]
    samples = [sample for sample in capture.perf_samples()
               if sample.raw and form.read(sample.raw, "common_type") == form.id]
    first = min(sample.time for sample in samples)
    return sums(((sample.time - first) // 10**6, form.read(sample.raw, entry.get("arg")))
                for sample in samples)


def main(report, folder, timeline, output, destination):
    assert (report, timeline, output) == ("-report", "-timeline", "-o")
    fault = json.loads(os.environ["MOCK_FAULTS"]).get(Path(folder).stem)
    if fault == "refuses":
        sys.exit("Unsupported protocol")
    if fault == "writes nothing":
        return print("Nothing to report")

    capture = Capture.read(Path(folder))
    entry = capture.events.find(f".//event[@counter='{COUNTER}']")
    values = bins(capture, entry)
    if fault == "loses a bin":
        del values[max(values)]
    cell = {"quoted commas": '"{},0 "', "bare commas": "{},0"}.get(fault, "{}")
    title = "Other" if fault == "has no chart" else entry.get("title")
    lines = ["Timeline Report:", "", f"Index (s),Load:Other,{title}:{entry.get('name')}"]
    lines += [f"{ms / 1000:.3f},5,{cell.format(values[ms]) if ms in values else '-'}"
              for ms in range(max(values) + 1)]
    Path(destination, "timeline.csv").write_text("\r\n".join(lines) + "\r\n")


main(*sys.argv[1:])
