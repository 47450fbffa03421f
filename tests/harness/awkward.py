"""What probing the functions of the `awkward` load, and of one in Go, must give."""

from harness import need_tool
from harness.analyses import by_name

# The calls that are counted, those of them that are timed, and those that never return.
CALLS = {
    "only_return": (10, 10, 0), "bad_start": (10, 10, 0), "loops": (10, 10, 0),
    "tail_direct": (10, 10, 0), "tail_pointer": (10, 5, 0), "data_inside": (10, 10, 0),
    "no_size": (10, 10, 0), "ping": (30, 30, 0), "split": (10, 10, 0), "switcher": (9, 9, 1),
    "jumper": (5, 5, 5), "in_fibre": (10, 10, 2), "give_up": (0, 0, 1),
}

GOROUTINES = """
package main
import "time"
//go:noinline
func deep(n int) int {
    var pad [512]byte
    pad[n] = 1
    if n == 0 { time.Sleep(2 * time.Millisecond); return 0 }
    return deep(n-1) + int(pad[n%7])
}
//go:noinline
func fail(n int) { if n%2 == 1 { panic(n) } }
//go:noinline
func survive(n int) { defer func() { recover() }(); fail(n) }
func main() {
    done := make(chan int)
    for i := 0; i < 20; i++ { go func(n int) { deep(99); survive(n); done <- n }(i) }
    for i := 0; i < 20; i++ { <-done }
    println("finished")
}
"""


def names(path):
    return [f"{path}:{name}" for name in CALLS]


def figures(row):
    return row["count"], row["timed"], row["unmatched_begins"]


def check(report):
    rows = {name.rsplit(":", 1)[1]: row
            for name, row in by_name(report["functions"]["rows"]).items()}
    assert {name: figures(row) for name, row in rows.items()} == CALLS
    assert not any(row["unmatched_ends"] for row in rows.values())
    assert rows["tail_direct"]["min_ns"] >= 1.98e6, "the time includes the function jumped to"
    assert rows["in_fibre"]["min_ns"] >= 3.96e6, "each return ends its own fibre's call"
    assert rows["jumper"]["min_ns"] < 99e6, "a call that was left lends its start to none"
    assert report["verdict"]["complete"], report["verdict"]


def build_go(machine, folder, *settings):
    """Returns the program, and the names of its functions."""
    (folder / "p.go").write_text(GOROUTINES)
    machine.run("env", f"GOCACHE={folder}/cache", *settings, need_tool("go"), "build", "p.go",
                cwd=folder)
    return folder / "p", [f"{folder}/p:main.{name}" for name in ("deep", "fail", "survive")]


def check_go(report):
    deep, fail, survive = report["functions"]["rows"]
    assert figures(deep) == (2000, 2000, 0) and deep["min_ns"] >= 1.98e6
    assert (figures(fail), figures(survive)) == ((10, 10, 10), (20, 20, 0))
