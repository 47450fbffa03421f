"""Probes on programs, with other instruction sets and older kernels."""

import pytest

from harness import awkward
from harness.analyses import analysing
from static_probes import check_marked

PROGRAM = "/usr/bin/awkward"


@pytest.fixture
def target(gatord):
    return "--target", gatord.serve("--allow-definitions").target


@pytest.mark.needs("64-bit programs")
@pytest.mark.differs_with("arm")
def test_awkward_functions_are_timed(guest, gavial, target):
    with analysing(gavial, "functions", *target, *awkward.names(PROGRAM)) as run:
        assert guest.sh(PROGRAM).strip() == "finished"
    awkward.check(run.report)
    refusal = gavial.run("functions", *target, f"{PROGRAM}:hopeless", "1", "1", status=1)
    assert "cannot probe the first instruction" in refusal.stderr


@pytest.mark.needs("arm64")
def test_goroutines_that_grow_their_stacks_and_panic(guest, local, gavial, target, tmp_path):
    built, _ = awkward.build_go(local, tmp_path, "GOARCH=arm64")
    guest.sh(f"cp {built} /run/go")
    guest.undo.append("rm /run/go")
    with analysing(gavial, "functions", *target,
                   *(f"/run/go:main.{name}" for name in ("deep", "fail", "survive"))) as run:
        assert "finished" in guest.run("/run/go").stderr
    awkward.check_go(run.report)


@pytest.mark.needs("32-bit programs")
def test_thumb_code_is_refused(guest, gavial, target):
    for flags in [], ["--count-only"], ["--return-probes"]:
        refusal = gavial.run("functions", *target, *flags, f"{PROGRAM}:nap", "1", "1", status=1)
        assert "nap is Thumb code" in refusal.stderr


@pytest.mark.needs("32-bit programs")
@pytest.mark.differs_with("32-bit kernel")
def test_arm_code_is_counted_where_the_kernel_can_probe_it(guest, gavial, target):
    name = f"{PROGRAM}:switcher"
    if not guest.has("32-bit kernel"):
        refusal = gavial.run("functions", *target, name, "1", "1", status=1)
        assert "cannot probe the instruction set" in refusal.stderr
        return
    with analysing(gavial, "functions", *target, name) as run:
        assert guest.sh(PROGRAM).strip() == "finished"
    assert awkward.figures(run.result["rows"][0]) == (10, 0, 0)


@pytest.mark.differs_with("arm", "32-bit kernel")
def test_static_probes(guest, gatord, gavial, tmp_path):
    if guest.has("32-bit programs") and not guest.has("32-bit kernel"):
        pytest.skip("optional: arm64 cannot probe 32-bit programs")
    check_marked(gatord, gavial, guest.programs["marked"], tmp_path, "-S", "yes")
