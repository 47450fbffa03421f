"""Turns the rounds of a comparison into costs per event, and ratios with their uncertainty."""

import random
import statistics

UNTRACED = "untraced"
RESAMPLINGS = 200


def typical(values):
    """The median of the faster half. A busy neighbour can only add time, and often adds a third."""
    ordered = sorted(values)
    return statistics.median(ordered[:(len(ordered) + 1) // 2])


class Comparison:
    """`pairs` has, by tool name, a short and a long run for each round."""

    def __init__(self, pairs):
        self.pairs = pairs

    def per_event(self, name, member):
        def growth(of):
            short, long = (typical(getattr(run, of) for run in runs)
                           for runs in zip(*self.pairs[name]))
            return long - short

        return growth(member) / growth("events")

    def cost(self, name, member="cpu_s"):
        return self.per_event(name, member) - self.per_event(UNTRACED, member)

    def ratio(self, name, base, member="cpu_s"):
        return self.cost(name, member) / self.cost(base, member)

    def spread(self, name, base):
        """Where the ratio falls nine times in ten, when the rounds are drawn again at random."""
        rounds = range(len(self.pairs[UNTRACED]))
        ratios = []
        for _ in range(RESAMPLINGS):
            drawn = random.choices(rounds, k=len(rounds))
            again = Comparison({tool: [pairs[i] for i in drawn]
                                for tool, pairs in self.pairs.items()})
            ratios.append(again.ratio(name, base))
        low, *_, high = statistics.quantiles(ratios, n=20)
        return low, high

    def rows(self):
        for name, pairs in self.pairs.items():
            if name != UNTRACED:
                yield (name, f"{self.cost(name) * 1e9:.0f}",
                       f"{self.cost(name, 'load_s') * 1e9:.0f}",
                       f"{max(self.cost(name, 'bytes'), 0):.3g}",
                       f"{max(long.peak_kb for _, long in pairs) / 1024:.1f}",
                       sum(run.lost for pair in pairs for run in pair))
