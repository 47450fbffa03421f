"""Checks that numbers and text mean what they do to the kernel, alike here and in a guest."""

import collections
import contextlib
import operator
import os
import re
import shlex

from .analyses import analysing
from .events import write_events
from .tracing import TRACEFS

WHO, SEEK = "syscalls/sys_enter_getpriority", "syscalls/sys_enter_lseek"
INTS = [-100, -100, -1, 0, 7, 10, 255, 256, 1000, -2**31, 2**31 - 1]
RELATIONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
             ">": operator.gt, ">=": operator.ge}
# Not fib: its records hold bytes that the kernel never set, so two copies differ.
GROUPS = ("sched signal syscalls raw_syscalls task kmem mmap filemap pagemap timer irq ipi tlb "
          "exceptions tcp sock net skb ext4 writeback workqueue rcu notifier").split()


def report_of(gatord, gavial, folder, events, command, *flags):
    """Records the whole machine with these counters while the command runs."""
    path = write_events(folder / "meaning.xml", *(dict(attributes, counter=f"ftrace_{name}")
                                                  for name, attributes in events.items()))
    capture = gatord.capture("-E", path, "-C", ",".join(f"ftrace_{name}" for name in events),
                             "-S", "yes", "-r", "none", "-u", "no", "-x", "yes", *flags,
                             "-A", *command)
    report = gavial.run("report", "--json", capture.folder).json()
    report["totals"] = {name: report["counters"][f"ftrace_{name}"]["total"] for name in events}
    return report


def int_registers():
    """Each of INTS extended by its sign, by zeros, and by rubbish."""
    return [upper << 32 | value % 2**32 for value in INTS
            for upper in (2**32 - 1 if value < 0 else 0, 0, 0x5eed)]


def check_arguments_and_filters(machine, gatord, gavial, folder, *flags):
    tests = [("==", -100), ("!=", -100), ("<", 0), (">=", -100), (">", 255), ("<=", 10)]
    events = {"sum": dict(tracepoint=WHO, arg="who", filter="which == 7"),
              "groups": dict(tracepoint=WHO, group_by="who", filter="which == 7")}
    for i, (relation, number) in enumerate(tests):
        events[i] = dict(tracepoint=WHO, filter=f"which == 7 && who {relation} {number}")
    command = [machine.programs["arguments"], *int_registers()]
    report = report_of(gatord, gavial, folder, events, command, *flags)

    assert report["totals"] == {"sum": 3 * sum(INTS), "groups": 3 * len(INTS)} | {
        i: 3 * sum(RELATIONS[relation](value, number) for value in INTS)
        for i, (relation, number) in enumerate(tests)}
    groups = {s["group"]: s["total"] for s in report["counters"]["ftrace_groups"]["series"]}
    assert groups == {str(value): 3 * INTS.count(value) for value in INTS}


def check_regexes_on_arguments(machine, gatord, gavial, folder, *flags):
    """However the kernel spells the number, and however the regex does."""
    forms = [r"([0-9]+)", r"([0-9]+)\)", r"0x([0-9a-f]+)\)", r"([0-9a-f]+)", r"(\w+)", r"(\S+)\)"]
    events = {i: dict(enable=WHO, regex=rf"^sys_getpriority\(which: 7, who: {form}")
              for i, form in enumerate(forms)}
    events["long"] = dict(enable=SEEK, regex=r"^sys_lseek.* offset: ([0-9]+), whence: 7")
    report = report_of(gatord, gavial, folder, events, [machine.programs["arguments"], *INTS],
                       *flags)
    assert report["totals"] == dict.fromkeys(events, sum(INTS))
    assert report["verdict"]["complete"]


@contextlib.contextmanager
def kernel_instance(machine):
    path = f"{TRACEFS}/instances/text-test-{os.getpid()}"
    machine.sh(f"mkdir {path}")
    try:
        machine.sh(f"cd {path}; echo 0 > tracing_on; echo 4096 > buffer_size_kb")
        yield path
    finally:
        machine.sh(f"rmdir {path}")


def kernel_lines(machine, instance):
    """The text of each event, by thread."""
    lines = collections.defaultdict(set)
    entry = re.compile(r"^.{16}-(\d+) +\[\d+\] \S+ +[\d.]+: (.*)", re.M)
    for tid, text in entry.findall(machine.sh(f"echo 0 > {instance}/tracing_on; "
                                              f"cat {instance}/trace")):
        name, form, rest = re.match(r"(\w+)(: ?|\(| ->|)(.*)", text).groups()
        if form in ("(", " ->"):
            name, rest = name.replace("_", "_enter_" if form == "(" else "_exit_", 1), text
        lines[name, int(tid)].add(rest)
    return lines


def allowed_differences(format_file):
    """A regex for what we may show where only the kernel has the names or values; or None."""
    printing = format_file.partition("print fmt:")[2]
    forms = {r"%p[sSfF]": "0x[0-9a-f]+",  # functions
             r"%pK?\b": r"\b[0-9a-f]{16}\b|\b[0-9a-f]{8}\b",  # pointers, which it hashes
             r"\{ ?\(*[A-Z_]{4,}": "0x[0-9a-f]+",  # enumerators that it left unresolved
             r"vmemmap|memstart_addr|mem_map|struct page": r"\?"}  # its variables
    return "|".join(form for cause, form in forms.items() if re.search(cause, printing)) or None


def is_among(text, lines, allowed):
    if text in lines or not allowed:
        return text in lines
    pattern = re.compile(r"\S+( \[\w+\])?".join(map(re.escape, re.split(allowed, text))))
    return any(map(pattern.fullmatch, lines))


def compare_text_once(machine, gavial, load, *target):
    """Gives the events that the loads fired, and for each whose text differs, an example."""
    cpus = machine.cpus[:2]
    commands = [load.argv(kind, dict.fromkeys(cpus, 3), "--sleep-us", 100)
                for kind in ("signal", "fadvise", "recurse", "pingpong", "spin")]
    commands += [[machine.programs["arguments"], *values] for values in (int_registers(), [])]
    loads = "; ".join(shlex.join(map(str, command)) for command in commands)
    ours_only = 'comm == "load" || comm == "arguments"'

    with kernel_instance(machine) as instance:
        machine.sh(f"cd {instance}/events; for group in {' '.join(GROUPS)}; do "
                   f"[ -d $group ] || continue; echo '{ours_only}' > $group/filter; "
                   f"echo 1 > $group/enable; done; echo 1 > ../tracing_on; {loads}")
        fired = sorted({name for name, _ in kernel_lines(machine, instance)})
        machine.sh(f"echo > {instance}/trace; echo 1 > {instance}/tracing_on")
        with analysing(gavial, "trace", "--collector", "ftrace", *target, "-e", ",".join(fired),
                       "--filter", ours_only) as run:
            machine.sh(loads)
        lines = kernel_lines(machine, instance)

    texts = collections.defaultdict(set)
    for hit in run.lines:
        texts[hit["event"]].add((hit["tid"], hit["text"]))
    paths = " ".join(event.replace(":", "/") + "/format" for event in texts)
    formats = re.split(r"^(?=name: )", machine.sh(f"cd {TRACEFS}/events; cat {paths}"), flags=re.M)

    differences = {}
    for (event, ours), format_file in zip(texts.items(), formats[1:]):
        allowed = allowed_differences(format_file)
        for tid, text in ours:
            theirs = lines[event.partition(":")[2], tid]
            if not is_among(text, theirs, allowed):
                differences[event] = text, max(
                    theirs, default=None, key=lambda line: len(os.path.commonprefix([line, text])))
    return set(texts), differences


def compare_text(*arguments):
    """The kernel fills in each copy of a record anew, so one may see a state that has just changed.

    Such a difference does not come every time, except in a size that other threads keep changing.
    """
    events, differences = compare_text_once(*arguments)
    differences.pop("kmem:rss_stat", None)
    for _ in range(2):
        again = compare_text_once(*arguments)[1] if differences else {}
        differences = {event: again[event] for event in differences.keys() & again.keys()}
    return events, differences
