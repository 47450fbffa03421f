#!/usr/bin/env python3
"""Checks source files, named from the top of the tree, against the structure of the source.

A folder may include only from itself and from folders that stand above it in the tables of
docs/architecture.md, so there can be no cycle. A struct or enum is defined once.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/architecture.md"
# Each of these is built without the other.
SEPARATE = [{"daemon", "host"}, {"events", "protocol"}]
# Only these may know the frames that the daemon sends, and its queue of them.
FRAME_HEADERS = re.compile(r"daemon/output/outbox\.h|protocol/(attrs|extension|frame|pack|"
                           r"perf_data|summary|values)\.h")
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(.*)"|<((?:support|events|protocol|daemon|host)/.*)>)')


def folders_in_order() -> list[str]:
    section = Path(PAGE).read_text().split("\n## Folders\n")[1].split("\n## ")[0]
    return re.findall(r"^\| `([a-z/]+)/` \|", section, re.M)


def why_not(folder: str, header: str, order: list[str]) -> str:
    used = os.path.dirname(header)
    if {folder.split("/")[0], used.split("/")[0]} in SEPARATE:
        return "the two are built without each other"
    if used not in order[:order.index(folder) + 1]:
        return f"it is not above {folder}/ in {PAGE}"
    if re.match("daemon(?!/output)", folder) and FRAME_HEADERS.fullmatch(header):
        return "only daemon/output/ knows frames and the outbox"
    return ""


def faults(files: list[str]) -> Iterator[str]:
    order = folders_in_order()
    defined: dict[str, str] = {}
    for file in files:
        folder = os.path.dirname(file)
        if folder not in order:
            yield f"{file}: add {folder}/ to the folders of {PAGE}"
            continue
        for number, line in enumerate(Path(file).read_text().splitlines(), 1):
            place = f"{file}:{number}"
            include = INCLUDE.match(line)
            if include and (why := why_not(folder, include[1] or include[2], order)):
                yield f"{place}: may not include {include[1] or include[2]}: {why}"
            if tag := re.match(r"\s*(?:static |const )*(?:struct|enum) (\w+) \{", line):
                if (first := defined.setdefault(tag[1], place)) != place:
                    yield f"{place}: {tag[1]} has another meaning at {first}; rename one"


if __name__ == "__main__":
    sys.exit("\n".join(faults(sys.argv[1:])) or 0)
