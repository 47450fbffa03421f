"""Containers: pids and clocks that are not the kernel's own must not give a silent zero."""

import pytest

from harness import need_tool
from harness.capture import Capture
from harness.events import COLLECTORS, SUM, write_events
from harness.programs import Totals

OWN_PIDS = ["--pid", "--fork", "--mount-proc"]


@pytest.fixture
def contained(gatord, local, load, load_events, cpus, tmp_path):
    def run(namespaces, *flags, status=0):
        return local.run(need_tool("unshare"), *namespaces, gatord.path, "-o", tmp_path / "x.apc",
                         "-r", "none", "-E", load_events, "-C", SUM, *flags,
                         "-A", *load.argv("signal", {cpus[0]: 500}), status=status)

    return run


@pytest.mark.parametrize("collector", ["perf", "text"])
def test_an_application_in_a_pid_namespace_is_counted(contained, tmp_path, collector):
    process = contained(OWN_PIDS, *COLLECTORS[collector])
    assert Capture.read(tmp_path / "x.apc").total(SUM) == Totals(process.stdout).sum > 0


def test_ftrace_refuses_to_follow_a_process_from_a_pid_namespace(contained):
    assert "pid namespace" in contained(OWN_PIDS, *COLLECTORS["pages"], status=1).stderr


def test_a_shifted_clock_is_refused(contained):
    process = contained(["--time", "--monotonic", "1000", "--fork"], status=1)
    assert "time namespace" in process.stderr


@pytest.mark.parametrize("collector", COLLECTORS)
def test_a_command_is_counted_from_its_first_instruction(gatord, tmp_path, collector):
    """The call that starts it is not its own; the return from that call is."""
    events = write_events(
        tmp_path / "exec.xml",
        dict(counter="ftrace_calls", tracepoint="syscalls/sys_enter_execve", regex="^sys_execve"),
        dict(counter="ftrace_returns", tracepoint="syscalls/sys_exit_execve", regex=" -> "))
    capture = gatord.capture("-r", "none", "-E", events, "-C", "ftrace_calls,ftrace_returns",
                             *COLLECTORS[collector], "-A", "true")
    assert (capture.total("ftrace_calls"), capture.total("ftrace_returns")) == (0, 1)


def elsewhere(folder):
    """The start of a command line that sees tracefs only at `folder`, or nowhere."""
    again = f"mount -t tracefs nodev {folder}" if folder else "true"
    return [need_tool("unshare"), "--mount", "sh", "-ec",
            f'umount --all --types tracefs,debugfs --lazy; {again}; "$@"; '
            "grep -c ' /sys/kernel/tracing ' /proc/self/mounts || true", "sh"]


@pytest.mark.parametrize("mounted", [False, True], ids=["nowhere", "elsewhere"])
def test_root_finds_or_mounts_tracefs_and_leaves_no_mount(local, gatord, load, load_events, cpus,
                                                          tmp_path, mounted):
    (tmp_path / "tracefs").mkdir()
    process = local.run(*elsewhere(mounted and tmp_path / "tracefs"), gatord.path,
                        "-o", tmp_path / "x.apc", "-S", "yes", "-r", "none", "-E", load_events,
                        "-C", SUM, "-A", *load.argv("signal", {cpus[0]: 500}))
    assert Capture.read(tmp_path / "x.apc").total(SUM) == Totals(process.stdout).sum > 0
    assert process.stdout.endswith("\n0\n")


def test_without_the_right_to_mount_tracefs_the_rest_still_works(local, gatord, load_events,
                                                                 tmp_path):
    argv = [*elsewhere(None), need_tool("setpriv"), "--bounding-set=-sys_admin", gatord.path,
            "-o", tmp_path / "x.apc", "-t", "0.2", "-r", "none", "-E", load_events, "-C"]
    assert "mount -t tracefs nodev /sys/kernel/tracing" in local.run(*argv, SUM, status=1).stderr
    local.run(*argv, "Linux_meminfo_memfree")
    assert Capture.read(tmp_path / "x.apc").values("Linux_meminfo_memfree")
