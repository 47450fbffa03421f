"""The benchmark's section on what the attributes of events XML cost the engine."""

import subprocess

from figures import typical

KINDS = {"plain": "A sum of `arg`", "histogram": "With `histogram`", "key": "By one field",
         "keys": "By a field and `@tid`", "comm": "By `@comm`", "span": "A span"}


def attributes(bench):
    """the engine's time for each hit with a histogram, keys and spans, with no kernel"""
    def run(kind):
        output = subprocess.check_output([bench.build / "tests/bench/bench_attributes", kind])
        return [float(word) for word in output.split()]

    rounds = [{kind: run(kind) for kind in KINDS} for _ in range(bench.rounds)]
    ns = {kind: typical(each[kind][0] for each in rounds) for kind in KINDS}
    print("\nAttributes: ns and bytes of extension frames for each hit\n")
    for kind, label in KINDS.items():
        print(f"{label:24} {ns[kind]:6.1f} {rounds[0][kind][1]:6.2f}")
    bench.target("What a histogram adds to a hit", ns["histogram"] - ns["plain"], 30, unit=" ns")
