"""The files of a run. Until it ends, each chain has its CSV file so far and a checkpoint in `OUT/checkpoint`."""

import contextlib
import dataclasses
import fcntl
import io
import json
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from cmdstan import SIGNATURE, Totals
from manifest import Array, Failure

FORMAT_VERSION = 1


def unpacked(checkpoint: bytes) -> tuple[dict[str, Array], Totals]:
    """A chain's state and totals."""
    state = dict(np.load(io.BytesIO(checkpoint)))
    return state, Totals(**json.loads(str(state.pop("record")))["totals"])


class Journal:
    """One chain's files. `run` has the settings that a resumed run must share."""

    def __init__(self, out: Path, index: int, run: Mapping[str, object]) -> None:
        self._final, self._run = out / f"chain-{index + 1}.csv", {"format": FORMAT_VERSION, **run}
        self._csv = out / "checkpoint" / self._final.name
        self._checkpoint = self._csv.with_suffix(".npz")

    def restore(self) -> bytes:
        """The checkpoint, or nothing if there is none. Rows that were written after it are dropped."""
        checkpoint, length = b"", 0
        if self._checkpoint.exists():
            checkpoint = self._checkpoint.read_bytes()
            length = self._recorded_length(checkpoint)
            # The run was cut short as it published its files.
            if not self._csv.exists() and self._final.exists() and self._final.stat().st_size == length:
                self._final.replace(self._csv)
        with self._csv.open("ab") as file:
            if file.tell() < length:
                raise self._refusal(f"`{self._csv}` has been cut short")
            file.truncate(length)
        return checkpoint

    def _recorded_length(self, checkpoint: bytes) -> int:
        try:
            record = json.loads(str(dict(np.load(io.BytesIO(checkpoint)))["record"]))
            for name, value in self._run.items():
                if record["run"][name] != value:
                    raise self._refusal(f"its {name} is {record['run'][name]}, and not {value}")
            return int(record["length"])
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise self._refusal("it is damaged") from error

    def _refusal(self, cause: str) -> Failure:
        return Failure(f"cannot resume from `{self._checkpoint}`: {cause}; remove its folder to start afresh")

    def save(self, text: str, state: dict[str, Array], totals: Totals) -> bytes:
        """Appends to the CSV file, and then replaces the checkpoint."""
        with self._csv.open("ab") as file:
            length = written(file, text.encode())
        record = json.dumps({"run": self._run, "length": length, "totals": dataclasses.asdict(totals)})
        checkpoint, staged = io.BytesIO(), self._checkpoint.with_suffix(".new")
        np.savez(checkpoint, allow_pickle=False, record=record, **state)
        with staged.open("wb") as file:
            written(file, checkpoint.getvalue())
        staged.replace(self._checkpoint)
        return b""

    def publish(self) -> None:
        self._csv.replace(self._final)

    def forget(self) -> None:
        self._checkpoint.unlink()


def written(file: BinaryIO, contents: bytes) -> int:
    """Gives the length of the file, once it is on the disk."""
    file.write(contents)
    file.flush()
    os.fsync(file.fileno())
    return file.tell()


class Output:
    """The folder as one process holds it. As with `write_csv`, an earlier fit is replaced but no other file is."""

    def __init__(self, out: Path, chains: int, rank: int) -> None:
        self._out, self._chains, self._lock = out, chains, out / "checkpoint" / f"process-{rank}.lock"
        self._earlier_fit()
        self._lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(self._lock, os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise Failure(f"another run is writing to `{out}`") from error

    def _earlier_fit(self) -> list[Path]:
        files = []
        for path in self._out.glob("chain-*.csv"):
            if not (number := re.fullmatch(r"chain-([1-9][0-9]*)", path.stem)):
                continue
            # Another process may have removed it.
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                if file.read(len(SIGNATURE)) == SIGNATURE:
                    files.append(path)
                elif int(number[1]) <= self._chains:
                    raise Failure(f"cannot replace `{path}`: genjit did not write it; move it or choose another folder")
        return files

    def clear(self) -> None:
        """Removes all of an earlier fit. Every process does so before any publishes, so that two fits never mix."""
        for path in self._earlier_fit():
            path.unlink(missing_ok=True)

    def publish(self, journals: list[Journal]) -> None:
        for journal in journals:
            journal.publish()
        for journal in journals:
            journal.forget()
        self._lock.unlink()
        # The last process removes it.
        with contextlib.suppress(OSError):
            self._lock.parent.rmdir()
