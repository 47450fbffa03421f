#!/usr/bin/python3
"""usage: streamline_totals.py GAVIAL STREAMLINE_CLI TOTAL CAPTURE...

The second half of check-streamline: what gavial and Streamline each read from its captures.
docs/compatibility.md says what is assumed of Streamline's report.
"""

from __future__ import annotations

import csv
import itertools
import json
import os
import platform
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

COUNTER, COLUMN, FIRST_COLUMN = "ftrace_known", "Gavial check:Known", "Index"
PATIENCE_S = 300


class NoTotal(Exception):
    """Says why a reader gave none."""


def last_line(text: str) -> str:
    return ascii((text.strip().splitlines() or [""])[-1][:160])


def run(argv: list[str | Path], log: Path) -> str:
    try:
        with log.open("wb") as output:
            status = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                    timeout=PATIENCE_S).returncode
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoTotal(str(error)) from error
    text = log.read_text(errors="replace")
    if status:
        raise NoTotal(f"exit status {status}, {last_line(text)}")
    return text


def gavial_total(gavial: str, capture: Path) -> float:
    report = run([gavial, "report", "--json", "--strict", capture], capture.with_suffix(".json"))
    return float(json.JSONDecoder().raw_decode(report, report.index("{"))[0]
                 ["counters"][COUNTER]["total"])


def timeline_total(path: Path) -> float:
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = [[cell.strip() for cell in row] for row in csv.reader(file) if row]
    rows = list(itertools.dropwhile(lambda row: not row[0].startswith(FIRST_COLUMN), rows))
    if not rows:
        raise NoTotal(f"{path.name} has no row that starts with {FIRST_COLUMN}")
    if COLUMN not in rows[0]:
        raise NoTotal(f"no column {COLUMN} in {last_line(','.join(rows[0]))}")

    column, total = rows[0].index(COLUMN), 0.0
    for row in rows[1:]:
        try:
            # A decimal comma without quotes would shift the columns.
            if any(row[len(rows[0]):]):
                raise ValueError
            total += float(row[column].replace(",", ".")) if row[column] not in ("", "-") else 0
        except (IndexError, ValueError):
            raise NoTotal(f"cannot read the row {last_line(','.join(row))}") from None
    return total


def streamline_total(streamline: str, capture: Path) -> float:
    folder = capture.with_suffix(".report")
    folder.mkdir()
    said = run([streamline, "-report", capture, "-timeline", "-o", folder],
               capture.with_suffix(".log"))
    timeline = next(folder.rglob("timeline.csv"), None)
    if not timeline:
        raise NoTotal(f"no timeline.csv, {last_line(said)}")
    return timeline_total(timeline)


def main(gavial: str, streamline: str, known: str, *captures: str) -> bool:
    version = subprocess.check_output([gavial, "--version"], text=True).strip()
    print(f"{version} on Linux {platform.release()} {platform.machine()}")
    print("Streamline:", Path(*Path(os.path.realpath(streamline)).parts[-3:]))
    print("Known total:", known)

    all_right = True
    for capture in map(Path, captures):
        right, findings = True, []
        for name, read, program in [("gavial", gavial_total, gavial),
                                    ("Streamline", streamline_total, streamline)]:
            try:
                total = read(program, capture)
                right &= abs(total - int(known)) < 0.5
                findings.append(f"{name} {total:g}")
            except NoTotal as reason:
                right = False
                findings.append(f"{name}: {reason}")
        protocol = ET.parse(capture / "captured.xml").getroot().get("protocol")
        print(f"{'ok' if right else 'FAILED':6} {capture.stem} (announced {protocol}):",
              "; ".join(findings), flush=True)
        all_right &= right
    return all_right


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
