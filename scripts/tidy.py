#!/usr/bin/python3
"""usage: tidy.py BUILD_FOLDER CACHE_FOLDER FILE...

Runs clang-tidy in parallel on those of the files that the build compiles. The static analyser is
slow, so a pass is remembered under a digest of the preprocessed file and the checks.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
# The analyser's own limit on the paths that it follows in one function is 225000.
OPTIONS = ["--quiet", *(f"--extra-arg={word}" for word in
                        "-Xclang -analyzer-config -Xclang max-nodes=30000".split())]


def digest(entry: dict[str, str], checks: bytes) -> str:
    words = shlex.split(entry["command"])
    source = subprocess.run([*words[:words.index("-o")], "-E", "-C", entry["file"]],
                            cwd=entry["directory"], capture_output=True).stdout
    return hashlib.sha256(checks + source.replace(bytes(TOP), b"")).hexdigest()


def main(build: str, cache: str, *names: str) -> bool:
    wanted = {Path(name).resolve() for name in names}
    entries = {entry["file"]: entry
               for entry in json.loads(Path(build, "compile_commands.json").read_text())
               if Path(entry["file"]).resolve() in wanted}
    checks = (subprocess.check_output(["clang-tidy", "--version"]) + repr(OPTIONS).encode()
              + (TOP / ".clang-tidy").read_bytes())
    Path(cache).mkdir(parents=True, exist_ok=True)

    def passes(entry: dict[str, str]) -> bool:
        stamp = Path(cache, digest(entry, checks))
        if stamp.exists():
            return True
        result = subprocess.run(["clang-tidy", *OPTIONS, "-p", build, entry["file"]], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(result.stdout, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(passes, entries.values())))


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
