"""Runs chains. The modules do the sampling; this finds a starting point, and keeps what each chunk gives."""

import functools
import math
import re
import time
from collections.abc import Callable

import numpy as np
from cmdstan import STATISTICS, Format, Totals
from exported import Arrays, Export
from journal import Journal, unpacked
from manifest import Array, Failure, Sampler
from team import Team

# Past this many causes of rejection in a chain, the rest are counted together.
MAX_CAUSES = 32
NOT_FINITE = "the log density is not finite"


class Worker:
    """One device, or all those of a split model, on which chains run one after another."""

    def __init__(self, export: Export, device: int, sampler: Sampler, every: int, report: Callable[[int, int], None]):
        self.sampler, self.format, self.every, self.report = sampler, Format(sampler), every, report
        self.manifest, self.team = export.folder.manifest, export.team if export.replicas > 1 else Team()
        self.module = functools.cache(lambda name: export.load(name, device))

    def run(self, index: int, journal: Journal, checkpoint: bytes) -> Totals:
        sampler = self.sampler
        state = self.module("begin")(seed=np.uint64(sampler.seed), chain=index, warmup=sampler.warmup)
        key, windows = state.pop("key"), state.pop("windows")

        def advance(state: Arrays, count: int) -> Arrays:
            return self.module("chunk")(**state, windows=windows, warmup=sampler.warmup, count=count)

        # Compiling is no part of a chain's time.
        self.module("chunk")
        if checkpoint:
            state, totals = unpacked(checkpoint)
        else:
            began = time.perf_counter()
            state["position"] = self.start(key, state["position"], lambda x: advance(state | {"position": x}, 0))
            totals = Totals(warmup_time=time.perf_counter() - began)
            text = self.format.heading(index, np.unique(windows).tolist()) + self.comments(state, totals)
            self.team.led(functools.partial(journal.save, text, state, totals))

        while (done := totals.iterations) < sampler.warmup + sampler.draws:
            end = sampler.warmup + (0 if done < sampler.warmup else sampler.draws)
            count, began = min(self.every, sampler.chunk, end - done), time.perf_counter()
            results = advance(state, count)
            state = {name: results[name] for name in state}
            text = self.take(results, count, totals, time.perf_counter() - began) + self.comments(state, totals)
            self.team.led(functools.partial(journal.save, text, state, totals))
            self.report(index, totals.iterations)
        return totals

    def take(self, results: Arrays, count: int, totals: Totals, seconds: float) -> str:
        """Counts a chunk, and gives the rows that are kept: the first of each phase, and every `thin`th after it."""
        sampler, rows, done = self.sampler, results["rows"][:count], totals.iterations
        totals.iterations += count
        if done < sampler.warmup:
            totals.warmup_time += seconds
            return self.format.rows(rows[-done % sampler.thin :: sampler.thin]) if sampler.keeps_warmup else ""
        totals.sampling_time += seconds
        self.format.count(rows, totals)
        for end in results["ends"][:count][results["rejected"][:count] != 0]:
            count_rejection(self.explanation(end) or NOT_FINITE, totals)
        self.refuse_overflow(rows)
        return self.format.rows(rows[(sampler.warmup - done) % sampler.thin :: sampler.thin])

    def comments(self, state: Arrays, totals: Totals) -> str:
        """Those that follow the iteration at which the chain stands."""
        draws = totals.iterations - self.sampler.warmup
        adaptation = self.format.adaptation(state) if draws == 0 else ""
        return adaptation + (self.format.closing(state, totals) if draws == self.sampler.draws else "")

    def start(self, key: Array, origin: Array, evaluate: Callable[[Array], Arrays]) -> Array:
        """The first candidate with a finite density and gradient."""
        generator, flaws = np.random.default_rng(int(key.view(np.uint64))), list[Callable[[], str]]()
        radii = [source.radius for source in self.sampler.starts for _ in range(source.tries)]
        for stream, radius in enumerate(radii):
            try:
                if radius is None:
                    position = self.module("prior")(key=key, stream=stream)["position"]
                else:
                    position = generator.uniform(-radius, radius, origin.shape).astype(origin.dtype)
                if "starting" in self.manifest.modules:
                    position = self.module("starting")(position=position)["position"]
            except Failure as failure:
                flaws.append(failure.__str__)
                continue
            if np.isfinite(position).all():
                found = evaluate(position)
                if np.isfinite(found["log_density"]) and np.isfinite(found["gradient"]).all():
                    return position
                flaws.append(functools.partial(self.flaw, position, found["log_density"], found["gradient"]))
        cause = flaws[0]() if flaws else "the position is not finite"
        raise Failure(f"no starting point was found in {len(radii)} tries; at the first, {cause}")

    def flaw(self, position: Array, log_density: Array, gradient: Array) -> str:
        otherwise, k = NOT_FINITE, int(np.isfinite(gradient).argmin())
        for it in self.manifest.variables:
            if np.isfinite(log_density) and it.coordinates and k in range(*it.coordinates):
                otherwise = f"`{it.address}`: the gradient is {gradient[k]} (at {it.line})"
        return self.explanation(position) or otherwise

    def explanation(self, position: Array) -> str | None:
        """Why a position has no density, if the export can tell."""
        if "explain" in self.manifest.modules:
            explain = self.module("explain")
            try:
                explain(position=position)
            except Failure as failure:
                return str(failure)
        return None

    def refuse_overflow(self, rows: Array) -> None:
        end = STATISTICS
        for it in self.manifest.variables:
            start, end = end, end + math.prod(it.shape)
            if it.coordinates and np.isinf(rows[:, start:end]).any():
                raise Failure(
                    f"`{it.address}`: a draw is infinite, so the posterior is improper or too wide; "
                    f"give this site a tighter prior, or data that bounds it (at {it.line})"
                )


def count_rejection(example: str, totals: Totals) -> None:
    """A cause is the words and the line of an error, without its numbers."""
    site, (words, _, line) = re.search(r"`([^`\[]*)[^`]*`: ", example), example.partition(" (at ")
    address = site[1] if site else ""
    cause = " ".join([address, line, *re.findall(r"\b(?!inf\b|NaN\b)[^\W\d]+\b", words)])
    if len(totals.rejections) >= MAX_CAUSES and all(it["cause"] != cause for it in totals.rejections):
        cause = f"{address} {line}"
    for known in totals.rejections:
        if known["cause"] == cause:
            known["count"] += 1
            return
    totals.rejections.append({"cause": cause, "address": address, "example": example, "count": 1})
