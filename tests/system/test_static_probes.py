"""function="usdt:BINARY:PROVIDER:NAME"."""

import platform
import re
import shutil
import subprocess

import pytest

from harness import need_tool
from harness.analyses import json_lines
from harness.events import write_events
from static_probes import CASES, ROUNDS, SUM, check_marked


@pytest.fixture
def marked(local, tmp_path):
    """A copy, which no other test runs."""
    return shutil.copy(local.programs["marked"], tmp_path)


@pytest.mark.parametrize("flags", [["-S", "yes", "--collector", "ftrace"], ["-S", "no"]],
                         ids=["ftrace", "perf"])
def test_every_site_and_form_of_argument(gatord, gavial, local, marked, tmp_path, flags):
    variable = {"ftrace_variable": ("variable", {"arg": "arg0"}, SUM)}
    check_marked(gatord, gavial, marked, tmp_path, *flags,
                 cases=CASES | (variable if platform.machine() == "x86_64" else {}))
    assert local.run(marked, ROUNDS).stdout == "guarded 0\n", "the semaphore is down again"


def test_trace_shows_what_can_be_fetched(gavial, marked):
    process = gavial.run("trace", "--json", "-e", f"usdt:{marked}:marked:float", "--",
                         "sh", "-c", f"exec {marked} 3 >/dev/null")
    *hits, _ = json_lines(process)
    assert [hit["fields"]["arg1"] for hit in hits] == [1, 2, 3]
    assert "arg0" not in hits[0]["fields"] and "floating-point" in process.stderr


def test_the_compilers_own_notes_and_a_librarys(gavial, tmp_path):
    (tmp_path / "a.cc").write_text("""#include <sys/sdt.h>
        int main() { for (int i = 0; i < 25; i++) try { throw i; } catch (int n) {
            STAP_PROBE2(app, caught, (short)-n, "text"); } }""")
    subprocess.run([need_tool("g++"), "-o", tmp_path / "a", tmp_path / "a.cc"], check=True)
    library = re.search(r"\S+/libstdc\+\+\S+", subprocess.getoutput(f"ldd {tmp_path}/a"))[0]
    result = gavial.run("stat", "--json", "-e", f"usdt:{library}:libstdcxx:throw",
                        "-e", f"usdt:{tmp_path}/a:app:caught",
                        "--filter", 'arg0 < -19 && arg1_str == "text"', "--", tmp_path / "a").json()
    assert [event["count"] for event in result["stat"]["events"]] == [25, 5]


def test_check_explains_each_misuse(gatord, marked, tmp_path):
    cases = [(f"{marked}:mixed", {}, "must have the form usdt:BINARY:PROVIDER:NAME"),
             (f"{marked}:marked:mxied", {}, "did you mean marked:mixed?"),
             (f"{shutil.which('true')}:a:b", {}, "has no static probes"),
             (f"{__file__}:a:b", {}, "is not a program"),
             (f"{marked}:marked:text", {"arg": "arg2"}, "has 2 arguments"),
             (f"{marked}:marked:text", {"group_by": "size"}, "its arguments are arg0"),
             (f"{marked}:marked:mixed", {"group_by": "arg0_str"}, "is not a pointer"),
             (f"{marked}:marked:float", {"arg": "arg0"}, "floating-point"),
             (f"{marked}:marked:text", {"measure": "time"}, "has no time")]
    entries = [{"counter": f"ftrace_{i}", "function": f"usdt:{probe}"} | attributes
               for i, (probe, attributes, _) in enumerate(cases)]
    text = gatord.run("-E", write_events(tmp_path / "e.xml", *entries), "--check", status=1).stdout
    for entry, (*_, message) in zip(entries, cases):
        assert re.search(rf"^faulty +{entry['counter']} .*{re.escape(message)}", text, re.M)
