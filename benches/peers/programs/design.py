"""Design matrices shared by the Python peers."""

from typing import Any

import numpy as np

Data = dict[str, Any]  # the fields of a data file


def kidiq(data: Data) -> Any:
    hs, iq = data["mom_hs"], data["mom_iq"]
    return np.column_stack([np.ones(len(iq)), hs, iq, hs * iq])


def diamonds(data: Data) -> Any:
    columns = data["X"][:, 1:]
    return columns - columns.mean(axis=0)


def wells(data: Data) -> Any:
    d, a, e = (data[name] - data[name].mean() for name in ("dist", "arsenic", "educ"))
    d, e = d / 100, e / 4
    return np.column_stack([d, a, e, d * a, d * e, a * e])
