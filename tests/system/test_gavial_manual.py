"""gavial's help, its man page and both programs' completion say the same as the programs do."""

import re

import pytest

from harness import SOURCE, need_tool
from harness.events import SUM

MAN_PAGE = SOURCE / "docs/man/gavial.1"


@pytest.fixture
def helps(gavial):
    commands = gavial.run("--help").stdout.split("Commands:")[1]
    names = re.findall(r"^  ([a-z]+) ", commands, re.M)
    assert {"list", "record", "report", "softirqs", "top"} <= set(names)
    return {name: gavial.run(name, "--help").stdout for name in names}


def flags_in_help(text):
    pairs = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", text, re.M)
    return {flag for pair in pairs for flag in pair if flag}


def flags_in_man(section):
    items = "\n".join(re.findall(r"^\.It Fl .*", section, re.M))
    return {"-" + flag for flag in re.findall(r"\bFl (\S+)", items)}


def test_help_opens_with_examples_and_fits_a_terminal(gavial, helps):
    for name, text in helps.items():
        assert text.startswith("Examples:\n") and f"gavial {name}" in text.splitlines()[1]
        options = text.split("Options:")[1]
        assert max(map(len, options.splitlines())) <= 80 and len(text.splitlines()) <= 50
    assert gavial.run("help", "record").stdout == helps["record"]
    assert re.fullmatch(r"gavial \d+\.\d+\.\d+\n", gavial.run("--version").stdout)


def test_the_man_page_has_every_flag_and_no_other(helps):
    parts = re.split(r"^\.S[hs] ", MAN_PAGE.read_text(), flags=re.M)
    sections = dict(part.split("\n", 1) for part in parts)
    shared = flags_in_man(sections["SHARED OPTIONS"])
    for name, text in helps.items():
        own = flags_in_man(sections[name])
        assert flags_in_help(text) - own - shared == set(), f"missing under {name}"
        assert own - flags_in_help(text) == set(), f"not a flag of {name}"


@pytest.mark.parametrize("args, complaint", [
    (["recrod"], "did you mean record?"),
    (["record", "--duraton", "1"], "did you mean --duration?"),
    (["record", "-C", "x"], "-o FOLDER"),
    (["record", "-o", "x", "-r", "fast"], "none, low, normal or high"),
    (["record", "-o", "x", "--only-command"], "needs -- COMMAND"),
    (["list", "--target", "board:http"], "HOST[:PORT]"),
    (["report"], "folder"),
])
def test_a_usage_error_is_one_line_and_a_pointer(gavial, args, complaint):
    run = gavial.run(*args, status=2)
    problem, pointer = run.stderr.splitlines()
    assert complaint in problem and "--help" in pointer and not run.stdout


@pytest.mark.parametrize("line, expected", [
    ("gavial re", ["record", "report"]),
    ("gavial doctor --st", ["--strict"]),
    ("gavial record --sample-r", ["--sample-rate"]),
    ("gavial record --collector ", ["auto", "bpf", "ftrace", "perf"]),
    ("gavial record --scheduler-trace=n", ["no"]),
    ("gavial record -E EVENTS -C Linux_net_rx,ftrace_test_s", [f"Linux_net_rx,{SUM}"]),
    ("gavial stat -e signal:signal_g", ["signal_generate"]),
    ("gavial softirqs -C --per", ["--per-cpu"]),
    ("gavial report ru", ["run.apc"]),
    ("gavial latency ru", ["run.apc"]),
    ("gatord --scheduler-t", ["--scheduler-trace"]),
    ("gatord -S ", ["yes", "no"]),
    ("gatord -E EVENTS -C ftrace_test_s", [SUM]),
])
def test_completion(local, load_events, tmp_path, line, expected):
    (tmp_path / "run.apc").mkdir()
    words = line.replace("EVENTS", str(load_events)).split(" ")
    script = """source "$0"; name=$1; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"; COMP_POINT=${#COMP_LINE}
        "_$name" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}"
    """
    run = local.run(need_tool("bash"), "-c", script, SOURCE / "completion" / words[0], words[0],
                    local.programs[words[0]], *words[1:])
    assert run.stdout.split() == expected and not run.stderr
