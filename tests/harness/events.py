"""Events XML for tests, and counters that fit the loads."""

from .client import DECLARATION, element

SUM, CALLS, OFFSETS = "ftrace_test_sum", "ftrace_test_calls", "ftrace_test_offsets"

# Other programs send signals with errno 0 and advise on whole files (offset 0, length 0), so
# they add nothing to these sums. The fadvise load's length is 1, which makes CALLS a count.
# Chromium does give lengths, so one that starts meanwhile spoils a machine-wide CALLS.
SUM_EVENT = dict(counter=SUM, tracepoint="signal/signal_generate", arg="errno",
                 regex="^signal_generate: sig=23 errno=(-?[0-9]+) ")
CALLS_EVENT = dict(counter=CALLS, tracepoint="syscalls/sys_enter_fadvise64", arg="len",
                   regex="^sys_fadvise64.* len: ([0-9a-fx]+)")
OFFSETS_EVENT = dict(counter=OFFSETS, tracepoint="syscalls/sys_enter_fadvise64", arg="offset",
                     regex="^sys_fadvise64.* offset: ([0-9a-fx]+)")

HITS = "ftrace_test_hits"
HITS_EVENT = dict(counter=HITS, tracepoint="signal/signal_generate", regex="^signal_generate:.*")

# The flags that choose each collector.
COLLECTORS = {
    "pages": ["-f", "yes", "--collector", "ftrace"],
    "perf": ["-f", "yes", "--collector", "perf"],
    "text": ["-f", "no"],
}


def write_events(path, *events):
    """Writes a drop-in and returns its path. Events are incident, per_cpu and proc by default."""
    def entry(event):
        defaults = {"title": "Test", "name": event["counter"], "class": "incident",
                    "per_cpu": "yes", "proc": "yes", "description": "A test counter"}
        return element("event", defaults | event) + "\n"

    category = element("category", {"name": "Test"}, "\n" + "".join(map(entry, events)))
    path.write_text(f"{DECLARATION}<events>\n{category}\n</events>\n")
    return path
