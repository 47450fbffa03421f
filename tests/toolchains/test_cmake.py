"""The build as a distribution drives it. scripts/check-toolchains fetches the armhf sysroot."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import SOURCE

TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR cmake -E touch {ran})
set(CMAKE_FIND_ROOT_PATH {sysroot})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{{PKG_CONFIG_SYSROOT_DIR}} {sysroot})
set(ENV{{PKG_CONFIG_LIBDIR}} {sysroot}/usr/lib/arm-linux-gnueabihf/pkgconfig)
"""


def run(*argv, status=0, **env):
    result = subprocess.run(argv, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env=os.environ | env)
    assert result.returncode == status, result.stdout
    return result.stdout


def configure(folder, *options, **settings):
    return run("cmake", "-G", "Ninja", "-S", SOURCE, "-B", folder, *options, **settings)


def macros(folder):
    """What the preprocessor ends with for one of our files. A redefinition is an error."""
    entry = json.loads((folder / "compile_commands.json").read_text())[0]
    command = entry["command"].partition(" -o ")[0] + " -Werror -dM -E -x c /dev/null"
    return dict(re.findall(r"#define (\w+) (.*)", run("sh", "-c", command)))


@pytest.mark.parametrize("flags, expected", [
    ("", {"_FORTIFY_SOURCE": "2", "__OPTIMIZE__": "1", "__SSP_STRONG__": "3"}),
    ("-Os", {"_FORTIFY_SOURCE": "2", "__OPTIMIZE_SIZE__": "1"}),
    ("-O0 -fno-stack-protector",
     {"_FORTIFY_SOURCE": None, "__OPTIMIZE__": None, "__SSP_STRONG__": None}),
    ("-O2 -D_FORTIFY_SOURCE=3", {"_FORTIFY_SOURCE": "3"}),
    ("-O2 -U_FORTIFY_SOURCE", {"_FORTIFY_SOURCE": None}),
])
def test_the_users_flags_prevail(tmp_path, flags, expected):
    configure(tmp_path, CC="gcc", CFLAGS=flags)
    defined = macros(tmp_path)
    assert {name: defined.get(name) for name in expected} == expected


def test_a_flag_in_the_compilers_wrapper_prevails(tmp_path):
    wrapper = tmp_path / "cc"
    wrapper.write_text('#!/bin/sh\nexec gcc -D_FORTIFY_SOURCE=1 "$@"\n')
    wrapper.chmod(0o755)
    configure(tmp_path / "build", CC=str(wrapper))
    assert macros(tmp_path / "build")["_FORTIFY_SOURCE"] == "1"


def test_one_message_names_every_library_that_is_missing_or_too_old(tmp_path):
    for module, version in ("libxml-2.0", "2.9.14"), ("libtracefs", "0.1.0"):
        (tmp_path / f"{module}.pc").write_text(f"Name: x\nDescription: x\nVersion: {version}\n")
    output = configure(tmp_path / "build", "-DGAVIAL_HOST=OFF", status=1,
                       PKG_CONFIG_LIBDIR=str(tmp_path))
    assert output.count("CMake Error") == 1
    assert re.findall(r"(\S+) (\S+) or later .*found (\S+)", output) == [
        ("libtraceevent", "1.1.2", "none"), ("libtracefs", "1.0.2", "0.1.0")]


def test_only_calls_that_libtracefs_1_0_has_are_made():
    """CI does not build on Debian 11. instance.c has a stand-in for instance_alloc."""
    known = {f"tracefs_instance_{name}" for name in
             ("alloc", "create", "destroy", "free", "file_read", "file_write")}
    calls = {name for path in SOURCE.glob("daemon/**/*.c")
             for name in re.findall(r"\b(tracefs_\w+)\(", path.read_text())}
    assert calls and calls <= known


@pytest.mark.time_limit(900)
def test_a_cross_build_installs_gatord_alone(tmp_path):
    sysroot = os.environ.get("GAVIAL_SYSROOT") or pytest.skip("GAVIAL_SYSROOT is not set")
    build, stage, ran = tmp_path / "build", tmp_path / "stage", tmp_path / "ran"
    toolchain = tmp_path / "toolchain.cmake"
    toolchain.write_text(TOOLCHAIN.format(sysroot=sysroot, ran=ran))
    options = [f"-DCMAKE_TOOLCHAIN_FILE={toolchain}", "-DCMAKE_INSTALL_PREFIX=/usr",
               "-DGAVIAL_WERROR=ON"]
    if shutil.which("ccache"):
        options.append("-DCMAKE_C_COMPILER_LAUNCHER=ccache")
    # The sysroot lacks what libxml2 itself links to.
    flags = dict(CFLAGS="-Og -D_FORTIFY_SOURCE=3",
                 LDFLAGS="-Wl,--allow-shlib-undefined,--build-id=0x5eed5eed")

    assert "-DGAVIAL_HOST=OFF" in configure(build, *options, status=1, **flags)
    configure(build, *options, "-DGAVIAL_HOST=OFF", **flags)
    run("cmake", "--build", build, "-j", str(os.cpu_count()))
    run("cmake", "--install", build, DESTDIR=str(stage))

    assert not ran.exists()
    installed = (build / "install_manifest.txt").read_text().splitlines()
    assert all((stage / path[1:]).is_file() for path in installed)
    assert [path for path in installed if "/bin/" in path] == ["/usr/bin/gatord"]
    elf = run("readelf", "-W", "--file-header", "--dynamic", "--notes", "--dyn-syms",
              stage / "usr/bin/gatord")
    assert re.search(r"Machine:\s+ARM\n", elf) and "Build ID: 5eed5eed" in elf
    assert "RUNPATH" not in elf and "RPATH" not in elf
    assert "__clock_gettime64" in elf and " clock_gettime@" not in elf
