"""The folder of gatord --snapshots."""

from . import wait_until


def snapshots_in(folder):
    """Oldest first."""
    return sorted(folder.glob("[!.]*"))


def await_snapshot(folder, number):
    return wait_until(lambda: list(folder.glob(f"{number:06}-*.apc")), f"snapshot {number}")[0]


def whole_report(gavial, snapshot):
    report = gavial.run("report", "--json", snapshot).json()
    assert report["verdict"]["complete"], report["verdict"]
    assert report["capture"]["triggers"]
    return report
