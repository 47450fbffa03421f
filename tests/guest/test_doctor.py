"""gavial doctor names the cause, and its cure works. test_lockdown.py has one more case."""

import pytest

from harness.doctor import CAPTURES, diagnose
from harness.guest import GuestMachine, VirtualMachine
from harness.programs import Gatord
from harness.tracing import TRACEFS

USER = 1000
NEEDS_TRACEFS = {"syscalls", "ftrace", "markers", "kprobes", "uprobes", "bpf", "tracers", *CAPTURES}


@pytest.fixture
def booted_with(suitable, vm, tmp_path, gavial):
    """The diagnosis of this guest's kernel, when it has booted with other parameters."""
    def run(parameters):
        other = VirtualMachine(vm.name, tmp_path, parameters=parameters)
        other.prepared = True
        try:
            other.boot()
            daemon = Gatord(GuestMachine(other, tmp_path)).serve()
            return diagnose(gavial, "--target", daemon.target)
        finally:
            other.power_off()

    return run


@pytest.mark.differs_with("32-bit programs")
def test_a_sound_kernel_passes_and_is_left_as_it_was(guest, gatord, gavial, tracing):
    before = tracing.snapshot()
    found = diagnose(gavial, "--target", gatord.serve().target)
    assert tracing.snapshot() == before and not found.having("failed")

    exact = {"capture_ftrace", "capture_perf", "kprobes"}
    if guest.has("bpf atomics"):
        exact.add("capture_bpf")
    else:
        assert "Linux 5.1" in found[found["capture_bpf"]["cause"]]["advice"]
    if guest.has("64-bit programs") or guest.has("32-bit kernel"):
        exact.add("uprobes")
    assert all(found.is_exact(name, guest.cpus) for name in exact)
    assert found["pmu"]["status"] == ("ok" if guest.has("pmu") else "warning")


@pytest.mark.needs("bpf atomics")
def test_an_ordinary_user_is_led_from_no_tracefs_to_a_capture(guest, gatord, gavial):
    guest.undo += [f"grep -q ' {TRACEFS} ' /proc/mounts || mount -t tracefs nodev {TRACEFS}\n"
                   f"mount -o remount,mode=700,gid=0 {TRACEFS}"]
    guest.set("/proc/sys/kernel/perf_event_paranoid", 3)
    target = "--target", gatord.serve(user=USER).target

    found = diagnose(gavial, *target)
    assert found.having("failed") == {"rights"} and found.having("warning") <= {"limits"}
    assert found.ruled_out_by("rights") >= {"tracefs", "perf", "kallsyms", *NEEDS_TRACEFS}
    assert "as root" in found["rights"]["advice"]
    cure = found.commands("rights", "mount", "sysctl")
    refusal = gavial.run("softirqs", *target, 1, 1, status=1).stderr
    assert f"gavial doctor {' '.join(target)}" in refusal

    guest.sh(f"umount {TRACEFS}")
    found = diagnose(gavial, *target)
    assert found.having("failed") == {"rights", "tracefs"}
    assert found.ruled_out_by("tracefs") == NEEDS_TRACEFS
    mount, remount = found.commands("tracefs", "mount").splitlines()
    assert cure.splitlines() == [remount, found.commands("rights", "sysctl")]

    guest.sh(f"{mount}\n{cure}")
    found = diagnose(gavial, *target)
    assert not found.having("failed") and found.is_exact("capture_perf", guest.cpus)
    assert found.ruled_out_by("rights") >= {"ftrace", "kprobes", "bpf"}
    assert found.having("ok") >= {"tracefs", "perf", "kallsyms"}


@pytest.mark.needs("bpf atomics")
def test_switches_and_other_tools_are_found_and_their_cures_work(guest, gatord, gavial):
    for path, value in {"/proc/sys/kernel/kptr_restrict": 2,
                        "/proc/sys/kernel/perf_event_max_sample_rate": 100,
                        "/sys/kernel/debug/kprobes/enabled": 0,
                        f"{TRACEFS}/options/markers": 0,
                        f"{TRACEFS}/events/signal/signal_deliver/enable": 1}.items():
        guest.set(path, value)
    tracepoint = guest.read(f"{TRACEFS}/events/raw_syscalls/sys_exit/id").strip()
    other_tool = guest.start(guest.programs["veto"], tracepoint)
    other_tool.wait_for("ready")
    target = "--target", gatord.serve().target

    found = diagnose(gavial, *target)
    curable = {"kallsyms", "sampling", "markers", "tracers"}
    assert found.having("warning") - {"pmu"} == {"kprobes", *curable}
    assert found.having("failed") == {"capture_perf"} and "counted 0 of" in str(found["kprobes"])
    assert "BPF program" in found["capture_perf"]["found"]
    assert found.is_exact("capture_ftrace", guest.cpus)

    other_tool.stop()
    guest.sh("\n".join(found.commands(name, "sysctl", "echo") for name in curable))
    # The capture itself cannot see this switch now, so only the totals tell.
    guest.undo.append("mount -t debugfs nodev /sys/kernel/debug")
    guest.sh("umount -l /sys/kernel/debug")
    found = diagnose(gavial, *target)
    assert found.having("failed") == {"kprobes"} and found.having("warning") <= {"pmu"}
    assert "kprobes/enabled" in found["kprobes"]["advice"]


@pytest.mark.needs("lockdown", "bpf atomics")
def test_lockdown_from_boot_is_the_one_cause(booted_with):
    """tracefs is then empty, and nothing has mounted the file that says why."""
    found = booted_with("lockdown=confidentiality")
    assert found.having("failed") == {"lockdown"}
    assert "lockdown=integrity in place of" in found["lockdown"]["advice"]
    assert found.ruled_out_by("lockdown") == {"tracefs", *NEEDS_TRACEFS}


@pytest.mark.needs("lockdown", "bpf atomics")
def test_a_kernel_without_tracefs_is_told_its_options(booted_with):
    found = booted_with("initcall_blacklist=tracefs_init lockdown=integrity")
    assert found.having("failed") == {"tracefs"} and found["lockdown"]["status"] == "ok"
    assert "CONFIG_FTRACE" in found["tracefs"]["advice"]
    assert found.ruled_out_by("tracefs") == NEEDS_TRACEFS
