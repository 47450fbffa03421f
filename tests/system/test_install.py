"""`cmake --install`, and the Debian packages."""

import subprocess

import pytest

from harness import BUILD, need_tool


def output(*argv):
    result = subprocess.run(argv, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    need_tool("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("packages")
    output("cpack", "-G", "DEB", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return {path.name.partition("_")[0]: path for path in folder.glob("*.deb")}


def test_an_installed_copy_works_by_itself(local, tmp_path):
    prefix = tmp_path / "prefix"
    output("cmake", "--install", BUILD, "--prefix", prefix)
    for name in ["share/man/man8/gatord.8", "share/man/man5/gatord-events.5",
                 "share/man/man1/gavial.1", "share/bash-completion/completions/gavial",
                 "lib/systemd/system/gatord.service"]:
        assert (prefix / name).is_file()
    listing = local.run(prefix / "bin/gavial", "list", "-E",
                        prefix / "share/doc/gatord/examples/demo.xml", env={"PATH": "/nowhere"})
    assert "ftrace_demo_switches" in listing.stdout


def test_the_daemon_needs_none_of_the_host_libraries(packages):
    assert set(packages) == {"gatord", "gavial"}
    daemon, host = (output("dpkg-deb", "--field", packages[name], "Depends")
                    for name in ("gatord", "gavial"))
    assert "libtracefs" in daemon and "libxml2" in daemon
    for library in "libjansson", "libncurses":
        assert library in host and library not in daemon
    assert "./etc/default/gatord" in output("dpkg-deb", "--contents", packages["gatord"])


def test_lintian_finds_no_errors(packages):
    output(need_tool("lintian"), "--allow-root", "--fail-on", "error", *packages.values())
