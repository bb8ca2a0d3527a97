"""Compares an exported log density and its gradient with the native ones that `suite --gradients FILE` wrote."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from exported import Export
from numpy.typing import ArrayLike

# In relative norm.
TOLERANCE = 1e-9


def relative_error(found: ArrayLike, native: ArrayLike) -> float:
    return float(np.linalg.norm(np.subtract(found, native)) / np.linalg.norm(native))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("gradients", type=Path)
    options = parser.parse_args()

    density, errors = Export(options.export).load("log_density"), []
    for point in json.loads(options.gradients.read_text()):
        found = density(position=point["position"])
        # JSON has null for -inf, where a gradient means nothing.
        if point["log_density"] is not None:
            errors.append([relative_error(found[name], point[name]) for name in ("log_density", "gradient")])
        elif found["log_density"] != -np.inf:
            sys.exit(f"the log density at {point['position']} is {found['log_density']}, but -inf in native code")
    value, gradient = np.max(errors, axis=0)
    print(f"at {len(errors)} points, the log density is off by at most {value:.1e} and its gradient by {gradient:.1e}")
    if not (value <= TOLERANCE and gradient <= TOLERANCE):
        sys.exit(f"that is more than {TOLERANCE}")


if __name__ == "__main__":
    main()
