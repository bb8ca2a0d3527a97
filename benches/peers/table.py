"""Makes the table of docs/performance.md from the files that `race.py --out` wrote, for any number of seeds.

As in `race.py`, the best peer is chosen anew for each seed and figure, among the runs that do not disagree with the reference.
Each figure is then a geometric mean over the seeds, and the peer that is named was the best most often.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from statistics import geometric_mean, mode
from typing import Any

import check

Run = dict[str, Any]


def mean(runs: list[Run], figure: str) -> float:
    return geometric_mean(run[figure] for run in runs)


def rounded(x: float) -> str:
    return f"{float(f'{x:.3g}'):,.0f}" if x >= 100 else f"{x:#.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    models: dict[str, list[Run]] = defaultdict(list)
    for path in parser.parse_args().files:
        for run in json.loads(path.read_text())["results"]:
            if run["system"] == "genjit" or check.DISAGREES not in run["flags"]:
                models[run["model"]].append(run)

    print("| Model | Compile, ms | µs a leapfrog | Best peer's | Ratio | ESS/s | Best peer's | Ratio |")
    print("| --- " * 8 + "|")
    figures: dict[str, Callable[..., Run]] = {"us_per_leapfrog": min, "ess_per_s": max}
    ratios: dict[str, list[float]] = defaultdict(list)
    for model, runs in sorted(models.items()):
        ours = [run for run in runs if run["system"] == "genjit"]
        rivals = [[run for run in runs if run["seed"] == own["seed"] and run is not own] for own in ours]
        cells = [model, f"{1000 * mean(ours, 'compile_s'):.0f}"]
        for figure, pick in figures.items():
            best = [pick(peers, key=itemgetter(figure)) for peers in rivals]
            own, other, name = mean(ours, figure), mean(best, figure), mode(run["system"] for run in best)
            ratios[figure].append(own / other)
            cells += [rounded(own), f"{rounded(other)} ({name})", rounded(own / other)]
        print("|", " | ".join(cells), "|")
    time, ess = (rounded(geometric_mean(column)) for column in ratios.values())
    print(f"| geometric mean | | | | {time} | | | {ess} |")


if __name__ == "__main__":
    main()
