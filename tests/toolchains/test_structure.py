"""The lint's check of the source's structure refuses what it should."""

import shutil
import subprocess

import pytest

from harness import SOURCE


@pytest.mark.parametrize("file, text, complaint", [
    ("daemon/sources/perf/a.c", '#include "daemon/output/raw_sink.h"', None),
    ("daemon/output/a.c", '#include "daemon/sources/source.h"', "not above daemon/output/"),
    ("events/decode/a.h", "#include <events/engine/engine.h>", "not above events/decode/"),
    ("host/stream/a.c", '#include "daemon/config/settings.h"', "built without each other"),
    ("daemon/capture/a.c", '#include "daemon/output/outbox.h"', "only daemon/output/"),
    ("daemon/misc/a.c", "", "add daemon/misc/"),
    ("host/text/a.c", "struct lane {\n};\nenum lane {\n};", "another meaning"),
])
def test_a_file(tmp_path, file, text, complaint):
    for folder in "docs", file.rpartition("/")[0]:
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(SOURCE / "docs/architecture.md", tmp_path / "docs")
    (tmp_path / file).write_text(text + "\n")
    run = subprocess.run([SOURCE / "scripts/structure.py", file], cwd=tmp_path, text=True,
                         capture_output=True)
    assert run.returncode == bool(complaint) and (complaint or "") in run.stderr
