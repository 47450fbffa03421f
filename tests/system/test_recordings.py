"""The tests that compare with Arm's recordings are never left out unnoticed."""

import os
import subprocess
import sys

import pytest

from harness import SOURCE


@pytest.mark.parametrize("in_ci, exists, status", [(True, False, 0), (False, True, 0),
                                                   (True, True, 1)])
def test_missing_recordings_are_reported_or_fail(tmp_path, in_ci, exists, status):
    samples = tmp_path / "shared"
    if exists:
        samples.mkdir()
    run = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-q", "--basetemp", tmp_path / "inner",
         f"{SOURCE}/tests/system/test_client.py::test_text_capture"],
        env=os.environ | {"CI": str(in_ci).lower(), "GAVIAL_SAMPLES": str(samples)},
        capture_output=True, text=True)
    assert run.returncode == status, run.stdout
    assert ("has no reference-captures" if status else
            "NOT RUN: 1 of the tests that compare with Arm's recordings") in run.stdout
