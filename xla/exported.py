"""Compiles and calls the modules of an export.

density = Export(Path("folder")).load("log_density")
gradient = density(position=[0.0, 1.0])["gradient"]
"""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.extend.backend
import numpy as np
from manifest import Array, Check, Failure, Folder, Port
from numpy.typing import ArrayLike
from team import Team

Arrays = dict[str, Array]


class Export:
    """A folder, and the devices that it runs on: GPUs if JAX has any, and otherwise one CPU device for each replica.

    The processes of a `team` take equal shares of the replicas, in order. Create it before anything else uses JAX.
    """

    def __init__(self, folder: Folder | Path, team: Team | None = None, cpu_devices: int = 1) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        self.team, self._buffers = team or Team(), dict[tuple[int, int, Any], Any]()
        self.replicas = max(module.replicas for module in self.folder.manifest.modules.values())
        self.own = own_replicas(self.replicas, self.team)
        jax.config.update("jax_enable_x64", True)
        try:
            jax.config.update("jax_num_cpu_devices", max(len(self.own), cpu_devices))
        except RuntimeError:
            pass  # JAX has its devices already, and `load` says if they are too few.

    def load(self, name: str, device: int = 0) -> "Module":
        """Compiles a module: for all its replicas, or if it has one for this local device."""
        modules = self.folder.manifest.modules
        if name not in modules:
            raise Failure(f"`{self.folder.path}` has no module `{name}`, but only {', '.join(modules)}")
        if modules[name].replicas == 1:
            return Module(self, name, Team(), [jax.local_devices()[device]])
        devices = [it for rank in range(self.team.size) for it in jax.local_devices(rank)[: len(self.own)]]
        if len(devices) < self.replicas:
            raise Failure(
                f"`{self.folder.path}` needs {len(self.own)} devices in each process, but there are {jax.devices()}; "
                "export it for fewer, add processes, or set JAX_PLATFORMS=cpu"
            )
        return Module(self, name, self.team, devices)

    def buffer(self, number: int, replica: int, device: Any) -> Any:
        """An array of data on a device. Modules share it."""
        if (number, replica, device) not in self._buffers:
            self._buffers[number, replica, device] = jax.device_put(self.folder.array(number, replica), device)
        return self._buffers[number, replica, device]


def own_replicas(replicas: int, team: Team) -> range:
    if replicas == 1:
        return range(1)
    share, rest = divmod(replicas, team.size)
    if rest:
        raise Failure(f"{team.size} processes cannot take equal shares of {replicas} shards")
    return range(team.rank * share, (team.rank + 1) * share)


def compiled(text: str, devices: Sequence[Any]) -> Any:
    """A module of StableHLO, loaded with a replica on each device."""
    options = jax.extend.backend.get_compile_options(
        num_replicas=len(devices),
        num_partitions=1,
        device_assignment=np.array(devices).reshape(-1, 1),
        # Without this, a loop that reads an array and then updates it copies all of it in each iteration.
        env_options_overrides={"xla_cpu_copy_insertion_use_region_analysis": True},
    )
    return jax.extend.backend.get_backend().compile_and_load(text, devices, options)


class Module:
    """It takes and gives arrays by the names in the manifest. A check that fails raises `Failure`."""

    def __init__(self, export: Export, name: str, team: Team, devices: list[Any]) -> None:
        self.name, self.signature, self._team = name, export.folder.manifest.modules[name], team
        self._executable = compiled(export.folder.text(self.signature.file), devices)
        own = own_replicas(len(devices), team)
        self._devices = [devices[replica] for replica in own]
        # JAX takes the replicas' arrays for copies of one another, but never compares them.
        self._copies = jax.NamedSharding(jax.sharding.Mesh(np.array(devices), ("replica",)), jax.P())
        self._data = [self._joined([export.buffer(k, r, devices[r]) for r in own]) for k in self.signature.data]

    def __call__(self, **arguments: ArrayLike) -> Arrays:
        """Gives all replicas the same arguments, for which they must give the same results."""
        outputs, results = self._run([arguments] * len(self._devices)), list[Arrays]()

        def checksums() -> bytes:
            results.extend(self._checked(own) for own in outputs)
            sums = {zlib.crc32(b"".join(x.tobytes() for x in own.values())) for own in results}
            if len(sums) > 1:
                raise Failure(f"the devices give different results for `{self.name}`")
            return str(sums).encode()

        if len(set(self._team.together(checksums))) > 1:
            raise Failure(f"the processes give different results for `{self.name}`; they need one kind of processor")
        return results[0]

    def each(self, arguments: Sequence[Mapping[str, ArrayLike]]) -> list[Arrays]:
        """Takes the arguments of each replica of this process, and gives its results."""
        if len(arguments) != len(self._devices):
            raise Failure(f"`{self.name}` has {len(self._devices)} replicas here, not {len(arguments)}")
        return [self._checked(own) for own in self._run(arguments)]

    def _joined(self, buffers: list[Any]) -> Any:
        return jax.make_array_from_single_device_arrays(buffers[0].shape, self._copies, buffers)

    def _run(self, arguments: Sequence[Mapping[str, ArrayLike]]) -> list[list[Array]]:
        names = [port.name for port in self.signature.parameters]
        for own in arguments:
            if set(own) != set(names):
                raise Failure(f"`{self.name}` takes {names}, but was given {list(own)}")
        parameters = [
            self._joined(
                [jax.device_put(fitted(own[port.name], port), on) for own, on in zip(arguments, self._devices)]
            )
            for port in self.signature.parameters
        ]
        results = self._executable.execute_sharded(self._data + parameters).disassemble_into_single_device_arrays()
        return [[np.asarray(x) for x in own] for own in zip(*results)]

    def _checked(self, outputs: list[Array]) -> Arrays:
        *results, status, floats = outputs
        if status[0]:
            raise Failure(message(self.signature.checks[status[0] - 1], status, floats))
        return {port.name: x for port, x in zip(self.signature.results, results, strict=True)}


def fitted(value: ArrayLike, port: Port) -> Array:
    array = np.asarray(value)
    if list(array.shape) != port.shape or not np.can_cast(array.dtype, port.dtype, "same_kind"):
        raise Failure(f"`{port.name}` must be {port.dtype}{port.shape}, but is {array.dtype}{list(array.shape)}")
    return array.astype(port.dtype)


def message(check: Check, status: Array, floats: Array) -> str:
    """The error of a failed check, with the values at which it failed."""

    def words(piece: dict[str, Any]) -> str:
        match next(iter(piece.items())):
            case "int", k:
                return str(status[2 + k])
            case "bool", k:
                return "true" if status[2 + k] else "false"
            case "float", k:
                return str(floats[k]).replace("nan", "NaN")
            case "index", axis:
                return str(np.unravel_index(status[1], check.shape)[axis])
        return str(piece["text"])

    return "".join(map(words, check.message))
