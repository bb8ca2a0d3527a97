"""Fits one model with one peer, under the same contract as genjit (see ../README.md)."""

# The peers are installed apart, so mypy cannot see them.
# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
BIN = Path(sys.prefix) / "bin"
CMDSTAN = BIN / "cmdstan"
CACHE = Path(os.environ.get("SUITE_CACHE", Path(sys.prefix) / "stan-cache"))
XLA_FLAGS = "--xla_cpu_multi_thread_eigen=false"

Timing = dict[str, float]


def load_data(path: Path) -> dict[str, Any]:
    fields = json.loads(path.read_text())
    return {k: np.asarray(v) if isinstance(v, list) else v for k, v in fields.items()}


def write_chain(out: Path, chain: int, draws: dict[str, NDArray[Any]]) -> None:
    """Writes scalars and vectors, each with the draw as first axis, as a CmdStan CSV."""
    names: list[str] = []
    for name, x in draws.items():
        names += [name] if x.ndim == 1 else [f"{name}.{i + 1}" for i in range(x.shape[1])]
    table = np.column_stack(list(draws.values()))
    np.savetxt(out / f"chain-{chain}.csv", table, "%.9g", ",", header=",".join(names), comments="")


def build_stan(source: Path) -> tuple[Path, float]:
    """Returns the model's executable, and the seconds its first build took."""
    key = hashlib.sha256(source.read_bytes() + (CMDSTAN / "make/local").read_bytes())
    exe = CACHE / f"{source.stem}-{key.hexdigest()[:12]}" / source.stem
    record = exe.with_suffix(".seconds")
    if not record.exists():
        exe.parent.mkdir(parents=True, exist_ok=True)
        exe.with_suffix(".stan").write_bytes(source.read_bytes())
        env = {k: v for k, v in os.environ.items() if k not in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS")}
        start = perf_counter()
        subprocess.run([BIN / "make", "-s", exe], cwd=CMDSTAN, env=env, check=True)
        record.write_text(str(perf_counter() - start))
    return exe, float(record.read_text())


def stan(args: argparse.Namespace, dense: bool) -> Timing:
    exe, compile_s = build_stan(HERE / "stan" / f"{args.name}.stan")
    raw, rss = args.out / "raw.csv", args.out / "raw.rss"

    def sample(chain: int, option: str) -> tuple[list[str], float]:
        command: list[str | Path] = [BIN / "time", "-f%M", "-o", rss, exe, f"id={chain}", "sample", option]
        command += [f"num_warmup={args.warmup}", f"num_samples={args.draws}", "algorithm=hmc"]
        command += ["metric=dense_e" if dense else "metric=diag_e", "data", f"file={args.data}"]
        command += ["random", f"seed={args.seed}", "output", f"file={raw}", "refresh=0"]
        subprocess.run(command, check=True, capture_output=True)
        text = raw.read_text()
        (seconds,) = re.findall(r" (\S+) seconds \(Total\)", text[-500:])
        return [line for line in text.splitlines() if line and line[0] != "#"], float(seconds)

    timing = {"compile_s": compile_s, "sampling_s": 0.0, "leapfrogs": 0, "peak_rss_mb": 0.0}
    for chain in range(1, args.chains + 1):
        (header, *rows), seconds = sample(chain, "save_warmup=true")
        timing["peak_rss_mb"] = max(timing["peak_rss_mb"], int(rss.read_text()) / 1024)
        column = header.split(",").index("n_leapfrog__")
        timing["leapfrogs"] += sum(int(row.split(",", column + 1)[column]) for row in rows)
        (args.out / f"chain-{chain}.csv").write_text("\n".join([header, *rows[args.warmup :], ""]))
        # CmdStan's clock includes printing the draws, which no other system pays for. Where
        # that could be over about 2% of the time, replay the same chain without output.
        if seconds < 1e-5 * len(rows) * header.count(","):
            _, seconds = sample(chain, f"thin={args.warmup + args.draws}")
        timing["sampling_s"] += seconds
    raw.unlink()
    rss.unlink()
    return timing


def numpyro(args: argparse.Namespace, dense: bool) -> Timing:
    os.environ.setdefault("XLA_FLAGS", XLA_FLAGS)
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1", JAX_ENABLE_COMPILATION_CACHE="0")
    import jax
    import numpyro_models
    from numpyro.infer import NUTS, init_to_median, init_to_uniform

    data = load_data(args.data)
    model = getattr(numpyro_models, args.name)
    at_median = args.name in numpyro_models.START_AT_PRIOR_MEDIAN
    kernel = NUTS(
        lambda: model(data),
        dense_mass=dense,
        init_strategy=init_to_median if at_median else init_to_uniform,
        forward_mode_differentiation=args.name in numpyro_models.FORWARD_MODE,
    )

    # One XLA program for a whole chain: what MCMC(progress_bar=False) runs, but compiled
    # ahead of time, so that compiling and sampling can be timed apart.
    def chain(key: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
        def step(state: Any, _: None) -> tuple[Any, Any]:
            state = kernel.sample(state, (), {})
            return state, (state.z, state.num_steps, state.diverging)

        state = kernel.init(key, args.warmup, None, (), {})
        _, (z, steps, diverging) = jax.lax.scan(step, state, length=args.warmup + args.draws)
        kept = {name: x[args.warmup :] for name, x in z.items()}
        draws = jax.vmap(kernel.postprocess_fn((), {}))(kept)
        return steps.sum(), {"divergent__": diverging[args.warmup :], **draws}

    keys = list(jax.random.split(jax.random.key(args.seed), args.chains))
    start = perf_counter()
    compiled = jax.jit(chain).lower(keys[0]).compile()
    timing = {"compile_s": perf_counter() - start, "sampling_s": 0.0, "leapfrogs": 0}
    for number, key in enumerate(keys, 1):
        start = perf_counter()
        steps, draws = jax.block_until_ready(compiled(key))
        timing["sampling_s"] += perf_counter() - start
        timing["leapfrogs"] += int(steps)
        write_chain(args.out, number, {name: np.asarray(x) for name, x in draws.items()})
    return timing


def nutpie(args: argparse.Namespace, dense: bool) -> Timing:
    with tempfile.TemporaryDirectory() as cache:  # empty, so that the compile is cold
        os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={cache},cxx=", NUMBA_CACHE_DIR=cache)
        import nutpie
        import pymc
        import pymc_models

        data = load_data(args.data)
        start = perf_counter()
        with pymc.Model(check_bounds=False) as model:
            getattr(pymc_models, args.name)(data)
        compiled = nutpie.compile_pymc_model(model, backend="numba")
        options: dict[str, Any] = {"cores": 1, "seed": args.seed, "progress_bar": False}
        options["adaptation"] = "low_rank" if dense else "diag"
        nutpie.sample(compiled, tune=1, draws=1, chains=1, **options)  # finishes lazy compiling
        compile_s = perf_counter() - start

        start = perf_counter()
        options |= {"tune": args.warmup, "draws": args.draws, "chains": args.chains}
        sampler = nutpie.sample(compiled, blocking=False, **options)
        sampler._sampler.wait(None)  # the public wait() would also time building an xarray
        sampling_s = perf_counter() - start
        trace = sampler._extract(sampler._sampler.take_results())

    for chain in range(args.chains):
        draws = {rv.name: trace.posterior[rv.name].values[chain] for rv in model.free_RVs}
        diverging = trace.sample_stats["diverging"].values[chain]
        write_chain(args.out, chain + 1, {"divergent__": diverging, **draws})
    steps = trace.warmup_sample_stats["n_steps"].sum() + trace.sample_stats["n_steps"].sum()
    return {"compile_s": compile_s, "sampling_s": sampling_s, "leapfrogs": int(steps)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("name")
    for option in ("--data", "--out"):
        parser.add_argument(option, type=Path, required=True)
    for option in ("--chains", "--warmup", "--draws", "--seed"):
        parser.add_argument(option, type=int, required=True)
    parser.add_argument("--threads", type=int, choices=[1], default=1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    peer, _, variant = args.system.partition("-")
    timing = {"stan": stan, "numpyro": numpyro, "nutpie": nutpie}[peer](args, bool(variant))
    (args.out / "timing.json").write_text(json.dumps(timing))


if __name__ == "__main__":
    main()
