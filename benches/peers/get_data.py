"""Puts the twelve data sets in `data`, from posteriordb or from a folder."""

import argparse
import io
import sys
import urllib.request
import zipfile
from pathlib import Path

DATA = Path(__file__).resolve().parent / "data"
POSTERIORDB = "https://raw.githubusercontent.com/stan-dev/posteriordb/master"
WITHIN = "posterior_database/data/data"
# Each model's data set, under posteriordb's name.
NAMES = {
    "diamonds": "diamonds",
    "eight_schools": "eight_schools",
    "garch": "garch",
    "gp": "gp_pois_regr",
    "hmm": "hmm_example",
    "horseshoe": "ovarian",
    "irt": "irt_2pl",
    "kidiq": "kidiq",
    "lotka_volterra": "hudson_lynx_hare",
    "mixture": "low_dim_gauss_mix",
    "radon": "radon_all",
    "wells": "wells_data",
}


def fetch(model: str, folder: Path | None) -> bytes:
    if folder and not (folder / WITHIN).is_dir():
        return (folder / f"{model}.json").read_bytes()
    name, root = f"{NAMES[model]}.json", folder.resolve().as_uri() if folder else POSTERIORDB
    with urllib.request.urlopen(f"{root}/{WITHIN}/{name}.zip", timeout=60) as response:
        return zipfile.ZipFile(io.BytesIO(response.read())).read(name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a clone of posteriordb, or a folder of MODEL.json files")
    folder = parser.parse_args().folder
    DATA.mkdir(exist_ok=True)
    for model in NAMES:
        try:
            (DATA / f"{model}.json").write_bytes(fetch(model, folder))
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            print(f"cannot get the data of {model}: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
