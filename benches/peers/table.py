"""Makes the table of docs/performance.md from the files that `race.py --out` wrote, for any number of seeds.

Each figure of each system is its geometric mean over the seeds, and the best peer is chosen anew for each figure among those
that ran every seed. A run that disagrees with the reference does not count.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import check

Runs = dict[int, dict[str, Any]]  # by seed


def mean(runs: Runs, figure: str) -> float:
    return geometric_mean(run[figure] for run in runs.values())


def rounded(x: float) -> str:
    return f"{float(f'{x:.3g}'):,.0f}" if x >= 100 else f"{x:#.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    models: dict[str, dict[str, Runs]] = defaultdict(lambda: defaultdict(dict))
    for path in parser.parse_args().files:
        for run in json.loads(path.read_text())["results"]:
            if run["system"] == "genjit" or check.DISAGREES not in run["flags"]:
                models[run["model"]][run["system"]][run["seed"]] = run

    print("| Model | Compile, ms | µs a leapfrog | Best peer's | Ratio | ESS/s | Best peer's | Ratio |")
    print("| --- " * 8 + "|")
    figures: dict[str, Callable[..., str]] = {"us_per_leapfrog": min, "ess_per_s": max}
    ratios: dict[str, list[float]] = defaultdict(list)
    for model, systems in sorted(models.items()):
        ours = systems.pop("genjit")
        peers = {name: runs for name, runs in systems.items() if runs.keys() == ours.keys()}
        cells = [model, f"{1000 * mean(ours, 'compile_s'):.0f}"]
        for figure, pick in figures.items():
            means = {name: mean(runs, figure) for name, runs in peers.items()}
            own, best = mean(ours, figure), pick(means, key=means.__getitem__)
            ratios[figure].append(own / means[best])
            cells += [rounded(own), f"{rounded(means[best])} ({best})", rounded(ratios[figure][-1])]
        print("|", " | ".join(cells), "|")
    time, ess = (rounded(geometric_mean(column)) for column in ratios.values())
    print(f"| geometric mean | | | | {time} | | | {ess} |")


if __name__ == "__main__":
    main()
