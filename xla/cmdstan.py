"""The text of a chain's CSV file, as `Fit::write_csv` writes it. The manifest has its heading."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from manifest import Array, Sampler

SIGNATURE = b"# genjit_csv_format = "
# The places of some statistics in a row, and how many there are.
STEP_SIZE, DEPTH, LEAPFROGS, DIVERGENT, STATISTICS = 2, 3, 4, 5, 7


@dataclass
class Totals:
    """What a chain has done. The counts leave out warm-up."""

    iterations: int = 0
    divergences: int = 0
    depth_hits: int = 0
    steps_hits: int = 0
    rejections: list[dict[str, Any]] = field(default_factory=list)
    warmup_time: float = 0.0
    sampling_time: float = 0.0


def numbers(values: Iterable[float], separator: str = ",") -> str:
    """Each in the fewest digits that read back as the same number."""
    return re.sub(r"\.0\b|\+|(?<=e-)0", "", separator.join(map(repr, values)))


class Format:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        run = sampler.heading.partition("\n# genjit_run = ")[2].partition("\n")[0]
        self.plan = json.loads(run)["plans"][0]
        self._places = [-1 if place is None else place for place in sampler.columns]

    def heading(self, index: int, windows: list[int]) -> str:
        run, text = self.sampler, self.sampler.heading
        settings = {"num_samples": run.draws, "num_warmup": run.warmup, "num_chains": run.chains}
        settings |= {"id": index + 1, "seed": run.seed}
        if windows:
            settings |= {"init_buffer": windows[0], "window": windows[1] - windows[0]}
            settings |= {"term_buffer": run.warmup - windows[-1]}
        for name, value in settings.items():
            text = re.sub(rf"^(# +{name} = )\d+$", rf"\g<1>{value}", text, count=1, flags=re.MULTILINE)
        return re.sub(r'(?<="windows":\[)[\d,]*', numbers(windows), text, count=1)

    def rows(self, rows: Array) -> str:
        with_absent = np.column_stack([rows, np.full(len(rows), np.nan)])
        return "".join(numbers(row) + "\n" for row in with_absent[:, self._places].tolist())

    def count(self, rows: Array, totals: Totals) -> None:
        """Adds iterations after warm-up to the totals."""
        totals.divergences += int(np.count_nonzero(rows[:, DIVERGENT]))
        match self.plan["engine"]:
            case {"nuts": {"max_depth": max_depth}}:
                totals.depth_hits += int((rows[:, DEPTH] >= max_depth).sum())
            case {"length": {"length": length, "max_steps": max_steps}}:
                is_cut = (rows[:, LEAPFROGS] == max_steps) & (length / rows[:, STEP_SIZE] >= max_steps + 0.5)
                totals.steps_hits += int(is_cut.sum())

    def adaptation(self, state: dict[str, Array]) -> str:
        lines, inverse = ["Adaptation terminated", f"Step size = {numbers([float(state['step_size'])])}"], metric(state)
        if self.plan["metric"] == "unit_e":
            lines.append("No free parameters for unit metric")
        else:
            lines.append(f"{'Elements' if inverse.ndim == 2 else 'Diagonal elements'} of inverse mass matrix:")
            lines += [numbers(row, ", ") for row in np.atleast_2d(inverse).tolist()]
        return "".join(f"# {line}\n" for line in lines)

    def closing(self, state: dict[str, Array], totals: Totals) -> str:
        is_low_rank = bool(state["is_corrected"]) and state["directions"].size > 0
        parts = [state[name] for name in ("scale", "directions", "core")]
        times = [round(seconds * 1e6) for seconds in (totals.warmup_time, totals.sampling_time)]
        chain = {
            "transitions": self.sampler.draws,
            "step_size": float(state["step_size"]),
            "inverse_metric": metric(state).tolist() if self.plan["metric"] == "unit_e" else None,
            "low_rank": [[part.shape, part.ravel().tolist()] for part in parts] if is_low_rank else None,
            "leapfrogs": int(state["leapfrogs"]),
            "divergences": totals.divergences,
            "depth_hits": totals.depth_hits,
            "steps_hits": totals.steps_hits,
            "rejections": totals.rejections,
            "moves": [],
            "warmup_time": {"secs": times[0] // 10**6, "nanos": times[0] % 10**6 * 1000},
            "sampling_time": {"secs": times[1] // 10**6, "nanos": times[1] % 10**6 * 1000},
        }
        return (
            f"# \n#  Elapsed Time: {times[0] / 1e6:.6f} seconds (Warm-up)\n"
            f"#                {times[1] / 1e6:.6f} seconds (Sampling)\n"
            f"#                {sum(times) / 1e6:.6f} seconds (Total)\n"
            f"# \n# genjit_chain = {inert(chain)}\n"
        )


def metric(state: dict[str, Array]) -> Array:
    """The inverse metric L·Lᵀ: all of a dense one, and the diagonal of any other."""
    scale, directions, core = (state[name].astype(np.float64) for name in ("scale", "directions", "core"))
    if core.size == 0:
        return scale @ scale.T if scale.ndim == 2 else scale**2
    if directions.size == 0:
        return core @ core.T if state["is_corrected"] else np.diag(scale**2)
    # L = D·(I + UᵀCU), and (I + UᵀCU)(I + UᵀCU)ᵀ = I + Uᵀ(C + Cᵀ + C·U·Uᵀ·Cᵀ)U.
    inner = core + core.T + core @ (directions @ directions.T) @ core.T
    added: Array = (inner @ directions * directions).sum(axis=0)
    return scale**2 * (1 + added) if state["is_corrected"] else scale**2


def inert(value: object) -> str:
    """Compact JSON whose strings can start no new line, cell, formula or key."""
    match value:
        case dict():
            return "{" + ",".join(f"{inert(key)}:{inert(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ",".join(map(inert, value)) + "]"
        case str():
            special = r"[\x00-\x1f!-\-:-@\[-^`{-~]|f(?=ixed_param)"
            return '"' + re.sub(special, lambda found: f"\\u{ord(found[0]):04x}", value) + '"'
        case float() if not math.isfinite(value):
            return f'"{value}"'
    return json.dumps(value)
