"""Compares a peer's log density with the reference points: verify.py PEER [NAME ...]."""

# The peers are installed apart, so mypy cannot see them.
# mypy: disable-error-code="import-not-found"

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from run import HERE, build_stan, load_data

SUITE = HERE.parent


def stan(name: str, points: list[dict[str, Any]]) -> Iterable[Any]:
    exe, _ = build_stan(HERE / f"stan/{name}.stan")
    for point in points:
        with tempfile.TemporaryDirectory() as folder:
            given, out = Path(folder, "point.json"), Path(folder, "out.csv")
            given.write_text(json.dumps(point))
            command: list[str | Path] = [exe, "log_prob", f"constrained_params={given}", "jacobian=false", "data"]
            command += [f"file={SUITE}/data/{name}.json", "output", f"file={out}", "sig_figs=17"]
            subprocess.run(command, check=True, capture_output=True)
            yield float(out.read_text().splitlines()[-1].split(",")[0])


def numpyro(name: str, points: list[dict[str, Any]]) -> Iterable[Any]:
    os.environ["JAX_ENABLE_X64"] = "1"
    import jax
    import numpyro_models
    from numpyro.infer.util import log_density

    model, data = getattr(numpyro_models, name), load_data(SUITE / f"data/{name}.json")
    density = jax.jit(lambda point: log_density(model, (data,), {}, point)[0])
    return [density({k: np.asarray(v, float) for k, v in point.items()}) for point in points]


def nutpie(name: str, points: list[dict[str, Any]]) -> Iterable[Any]:
    import pymc
    import pymc_models
    import pytensor
    from pymc.model.transform.conditioning import remove_value_transforms

    if not hasattr(pymc_models, name):
        return []
    with pymc.Model() as model:
        getattr(pymc_models, name)(load_data(SUITE / f"data/{name}.json"))
    model.rvs_to_initial_values = dict.fromkeys(model.free_RVs)
    model = remove_value_transforms(model)
    density = pytensor.function(model.value_vars, model.logp(), mode="FAST_COMPILE")
    return [density(**point) for point in points]


def main() -> int:
    peer = {"stan": stan, "numpyro": numpyro, "nutpie": nutpie}[sys.argv[1]]
    failed = False
    for name in sys.argv[2:] or sorted(path.stem for path in SUITE.glob("reference/*.json")):
        reference = json.loads((SUITE / f"reference/{name}.json").read_text())
        found = list(peer(name, [point["values"] for point in reference["points"]]))
        if not found:
            print(name, "skipped")
            continue
        error = np.ptp(np.array(found) - [point["log_density"] for point in reference["points"]])
        ok = error < reference["points_tolerance"]
        failed |= not ok
        print(name, f"differences off by {error:.1e}", "ok" if ok else "FAIL")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
