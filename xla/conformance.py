"""Runs modules of StableHLO on XLA's CPU client, for the tests in `src/backend/conformance`.

Each line of input is a request, `{"text": module, "replicas": [[array, ...], ...]}`, with the arguments of each replica.
The reply is a line too: `{"replicas": [[array, ...], ...], "compiled": text}`, with the results and, if the request has
`"show": true`, what XLA made of the module. Otherwise it is `{"error": message}`.

An array is `{"dtype": name, "shape": [...], "words": [...]}`. Each word is the 64 bits of an element, and a float32
travels as a float64.
"""

import functools
import json
import sys
from typing import Any

import exported
import jax
import numpy as np
from numpy.typing import NDArray

DEVICES = 4

Json = dict[str, Any]


def decoded(array: Json) -> NDArray[Any]:
    words = np.array(array["words"], dtype=np.uint64).reshape(array["shape"])
    with np.errstate(over="ignore"):
        return words.view(np.float64 if array["dtype"].startswith("float") else np.int64).astype(array["dtype"])


def encoded(array: NDArray[Any]) -> Json:
    wide = -array.astype(np.int64) if array.dtype == np.bool_ else array
    words = np.ravel(wide).astype(np.float64 if array.dtype.kind == "f" else np.int64).view(np.uint64)
    return {"dtype": array.dtype.name, "shape": array.shape, "words": words.tolist()}


@functools.lru_cache(maxsize=64)
def compiled(text: str, replicas: int) -> Any:
    return exported.compiled(text, jax.devices()[:replicas])


def answer(request: Json) -> Json:
    devices = jax.devices()[: len(request["replicas"])]
    # JAX takes these arrays for copies of one another, but never compares them.
    copies = jax.NamedSharding(jax.sharding.Mesh(np.array(devices), ("replica",)), jax.P())
    arguments = [
        jax.make_array_from_single_device_arrays(
            tuple(each[0]["shape"]), copies, [jax.device_put(decoded(x), on) for x, on in zip(each, devices)]
        )
        for each in zip(*request["replicas"])
    ]
    executable = compiled(request["text"], len(devices))
    results = executable.execute_sharded(arguments).disassemble_into_single_device_arrays()
    return {
        "replicas": [[encoded(np.asarray(x)) for x in own] for own in zip(*results)],
        "compiled": executable.get_hlo_text() if request["show"] else "",
    }


def main() -> None:
    for name, value in {"jax_platforms": "cpu", "jax_num_cpu_devices": DEVICES, "jax_enable_x64": True}.items():
        jax.config.update(name, value)
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except jax.errors.JaxRuntimeError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
