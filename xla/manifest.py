"""Reads the folder of an export: its manifest, and the files that this names."""

import dataclasses
import hashlib
import json
import typing
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1

Array = NDArray[Any]


class Failure(Exception):
    """A fault in a model, a file or a setting, in words for the user."""

    def __init__(self, message: str, process: int | None = None) -> None:
        super().__init__(message)
        self.process = process


@dataclass(frozen=True)
class File:
    path: str
    crc32: int


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: list[int]


@dataclass(frozen=True)
class Data:
    dtype: str
    shape: list[int]
    files: list[File]  # One that all replicas share, or one for each.


@dataclass(frozen=True)
class Check:
    shape: list[int]
    message: list[dict[str, Any]]


@dataclass(frozen=True)
class Signature:
    file: File
    replicas: int
    data: list[int]
    parameters: list[Port]
    results: list[Port]
    checks: list[Check]


@dataclass(frozen=True)
class Variable:
    address: str
    shape: list[int]
    line: str
    coordinates: list[int] | None


@dataclass(frozen=True)
class Start:
    radius: float | None  # None stands for the prior.
    tries: int


@dataclass(frozen=True)
class Sampler:
    chains: int
    warmup: int
    draws: int
    seed: int
    thin: int
    keeps_warmup: bool
    warmups: list[int]
    chunk: int
    starts: list[Start]
    heading: str
    columns: list[int | None]


@dataclass(frozen=True)
class Manifest:
    modules: dict[str, Signature]
    arrays: list[Data]
    variables: list[Variable] = dataclasses.field(default_factory=list)
    sampler: Sampler | None = None


def parsed(kind: Any, value: Any) -> Any:
    """JSON as a value of a type. It raises `TypeError` if the two do not fit."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or (value is None and type(None) in parts):
        return value
    if type(None) in parts:
        return parsed(parts[0], value)
    if origin is list and isinstance(value, list):
        return [parsed(parts[0], item) for item in value]
    if origin is dict and isinstance(value, dict):
        return {key: parsed(parts[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return kind(**{f.name: parsed(f.type, value[f.name]) for f in dataclasses.fields(kind) if f.name in value})
    if type(value) is not kind:
        raise TypeError(f"{value!r:.40} is not of type {kind.__name__}")
    return value


class Folder:
    """It gives only files that agree with the manifest."""

    def __init__(self, path: Path) -> None:
        self.path, self._arrays, file = path, dict[File, Array](), path / "manifest.json"
        try:
            contents = json.loads(file.read_bytes())
            version = parsed(int, contents["genjit_export_format"])
            if version > FORMAT_VERSION:
                raise Failure(
                    f"`{file}` has format {version}, but this runner reads up to {FORMAT_VERSION}; "
                    "use the runner of the genjit that wrote it"
                )
            self.manifest: Manifest = parsed(Manifest, contents)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise Failure(f"cannot read `{file}` as the manifest of an export: {error}") from error
        self.identity = hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()[:16]

    def text(self, file: File) -> str:
        path = self.path / file.path
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise Failure(f"cannot read the module `{path}`: {error}") from error
        if zlib.crc32(text.encode()) != file.crc32:
            raise Failure(f"the module `{path}` is not the one in the manifest; export again")
        return text

    def array(self, number: int, replica: int) -> Array:
        """What a replica holds of an array, mapped from its file."""
        data = self.manifest.arrays[number]
        file = data.files[replica % len(data.files)]
        if file not in self._arrays:
            path = self.path / file.path
            try:
                array = np.ascontiguousarray(np.lib.format.open_memmap(path, mode="r"))
            except (OSError, ValueError) as error:
                raise Failure(f"cannot read the array `{path}`: {error}") from error
            found, wanted = f"{array.dtype}{list(array.shape)}", f"{data.dtype}{data.shape}"
            if found != wanted:
                raise Failure(f"the array `{path}` is {found}, but the manifest has {wanted}")
            if zlib.crc32(array.data) != file.crc32:
                raise Failure(f"the array `{path}` has other elements than those in the manifest; export again")
            self._arrays[file] = array
        return self._arrays[file]

    def verify(self, replicas: range) -> None:
        """Reads all that these replicas will need."""
        for module in self.manifest.modules.values():
            self.text(module.file)
            for number in module.data:
                for replica in replicas:
                    self.array(number, replica)
