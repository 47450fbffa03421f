"""What tests/loads/marked.c must give, here and in the guests."""

from harness.events import write_events

ROUNDS = 200
SUM = ROUNDS * (ROUNDS + 1) // 2
BYTES = [-(i % 100) for i in range(1, ROUNDS + 1)]

# The probe, the entry's attributes, and its total or those of its groups.
CASES = {
    "ftrace_sites": ("mixed", {}, 4 * ROUNDS),
    "ftrace_sum": ("mixed", {"arg": "arg0"}, sum(BYTES) - SUM + 1000 * SUM - 7 * ROUNDS),
    "ftrace_large": ("mixed", {"filter": "arg0 > 100"}, ROUNDS),
    "ftrace_text": ("text", {"arg": "arg0", "group_by": "arg1_str"},
                    {"often": 5 * ROUNDS * 3 // 4, "seldom": 5 * ROUNDS // 4}),
    "ftrace_beside_float": ("float", {"arg": "arg1"}, SUM),
    "ftrace_guarded": ("guarded", {"arg": "arg0"}, SUM),
}


def check_marked(gatord, gavial, program, tmp_path, *flags, cases=CASES):
    entries = [{"counter": name, "function": f"usdt:{program}:marked:{probe}"} | attributes
               for name, (probe, attributes, _) in cases.items()]
    capture = gatord.capture("-E", write_events(tmp_path / "static.xml", *entries), "-r", "none",
                             "-C", ",".join(cases), *flags, "-x", "yes", "-A", program, ROUNDS)
    report = gavial.run("report", "--json", capture.folder).json()
    assert report["verdict"]["totals_exact"], report["verdict"]
    for name, (_, _, expected) in cases.items():
        counter = report["counters"][name]
        groups = {each["group"]: each["total"] for each in counter["series"] if each["group"]}
        assert (groups or counter["total"]) == expected, name
