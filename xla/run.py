"""Runs the sampler that genjit exported to DIR, and writes OUT/chain-1.csv and so on.

It uses GPUs if JAX has any, and otherwise the CPU. If a run is cut short, the same command resumes it.
"""

import argparse
import dataclasses
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import jax
from chain import Worker
from cmdstan import Totals
from exported import Export
from journal import Journal, Output, unpacked
from manifest import Failure, Folder, Sampler
from team import Team

RESUMING = "the same command resumes from the last checkpoint"


def between(least: int, most: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}, but is {text}")
        return int(text)

    return integer


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", metavar="DIR", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    settings = parser.add_argument_group("settings that replace those of the export")
    settings.add_argument("--chains", metavar="N", type=between(1, 10_000))
    settings.add_argument("--warmup", metavar="W", type=between(0, 10**9))
    settings.add_argument("--draws", metavar="D", type=between(0, 10**9))
    settings.add_argument("--seed", metavar="S", type=between(0, 2**64 - 1))
    parser.add_argument("--devices", metavar="N", type=between(1, 10_000), help="the most chains to run at once")
    every = "the most iterations between checkpoints, and at most the default of 100"
    parser.add_argument("--checkpoint-every", metavar="N", type=between(1, 100), default=100, help=every)
    several = parser.add_argument_group("several processes, each of which is started with all three")
    several.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    several.add_argument("--processes", metavar="N", type=between(1, 2**16))
    several.add_argument("--process", metavar="K", type=between(0, 2**16), help="this one's number, from 0")
    found = parser.parse_args()
    if [found.coordinator, found.processes, found.process].count(None) not in (0, 3):
        parser.error("give all of --coordinator, --processes and --process, or none")
    if found.coordinator is not None and found.process >= found.processes:
        parser.error(f"--process counts from 0, so it must be below {found.processes}")
    if found.coordinator is not None and not found.coordinator.partition(":")[2][-1:].isdigit():
        parser.error(f"--coordinator must be HOST:PORT, but is {found.coordinator}")
    return found


def sampler_of(folder: Folder, given: dict[str, object]) -> Sampler:
    if folder.manifest.sampler is None:
        raise Failure(f"`{folder.path}` holds no sampler; write one by `Export::sampler`")
    changes = {name: value for name in ("chains", "warmup", "draws", "seed") if (value := given[name]) is not None}
    sampler = dataclasses.replace(folder.manifest.sampler, **changes)  # type: ignore[arg-type]
    least, most = sampler.warmups
    if not least <= sampler.warmup <= most:
        raise Failure(
            f"this sampler takes a warm-up from {least} to {most}; one of {sampler.warmup} adapts in another way, "
            "so export it again with that"
        )
    return sampler


class Progress:
    """A line on standard error: rewritten in a terminal, and otherwise repeated now and then."""

    def __init__(self, sampler: Sampler, checkpoints: dict[int, bytes]) -> None:
        self.sampler, self.total = sampler, len(checkpoints) * (sampler.warmup + sampler.draws)
        self.done = {chain: unpacked(saved)[1].iterations for chain, saved in checkpoints.items() if saved}
        self.shown, self.lock = time.monotonic(), threading.Lock()

    def __call__(self, chain: int, iterations: int) -> None:
        is_terminal = sys.stderr.isatty()
        with self.lock:
            self.done[chain] = iterations
            if time.monotonic() - self.shown > (0.1 if is_terminal else 10):
                phase = "warm-up" if iterations < self.sampler.warmup else "sampling"
                line = f"{sum(self.done.values())} of {self.total} iterations; chain {chain + 1} is in {phase}"
                say(line, end="" if is_terminal else "\n")
                self.shown = time.monotonic()


def say(text: str, end: str = "\n") -> None:
    print("\r\x1b[K" * sys.stderr.isatty() + text, end=end, file=sys.stderr, flush=True)


def run(given: argparse.Namespace, team: Team) -> None:
    folder = Folder(given.dir)
    sampler = sampler_of(folder, vars(given))
    identity = {"export": folder.identity} | {it: getattr(sampler, it) for it in ("chains", "warmup", "draws", "seed")}
    is_split = folder.manifest.modules["chunk"].replicas > 1
    # The devices of a split model all run each chain. Otherwise each chain has a device.
    chains = range(sampler.chains) if is_split else range(team.rank, sampler.chains, team.size)
    at_once = 1 if is_split else min(given.devices or sampler.chains, -(-sampler.chains // team.size))
    export = Export(folder, team, cpu_devices=min(at_once, given.devices or os.cpu_count() or 1))
    if team.size > 1:
        team.join(given.coordinator)
    writers, outputs = team if is_split else Team(), list[Output]()

    def prepare() -> bytes:
        folder.verify(export.own)
        if writers.rank == 0:
            outputs.append(Output(given.out, sampler.chains, team.rank))
        return json.dumps(identity | {"checkpoint-every": given.checkpoint_every}).encode()

    if len(settings := set(team.together(prepare))) > 1:
        raise Failure(f"the processes differ in their export or settings: {b' and '.join(sorted(settings)).decode()}")
    journals = {chain: Journal(given.out, chain, identity) for chain in chains}
    checkpoints = {chain: writers.led(journal.restore) for chain, journal in journals.items()}
    at_once, progress = min(at_once, jax.local_device_count()), Progress(sampler, checkpoints)
    if progress.done:
        say(f"resuming from `{given.out / 'checkpoint'}`, after {sum(progress.done.values())} iterations")
    say(f"compiling for {len(export.own) if is_split else at_once} of this process's {jax.default_backend()} devices")

    def work(device: int) -> list[Totals]:
        worker = Worker(export, device, sampler, given.checkpoint_every, progress)
        return [worker.run(chain, journals[chain], checkpoints[chain]) for chain in chains[device::at_once]]

    # The first error ends the process, so nothing waits for the other threads.
    pool = ThreadPoolExecutor(at_once)
    totals = [it for job in as_completed([pool.submit(work, k) for k in range(at_once)]) for it in job.result()]
    team.wait()
    for output in outputs:
        output.clear()
    team.part()
    for output in outputs:
        output.publish(list(journals.values()))
        divergences = sum(it.divergences for it in totals)
        say(f"wrote `{given.out}`; divergences: {divergences} of {len(chains) * sampler.draws} draws")


def succeeds(given: argparse.Namespace) -> bool:
    team = Team(given.processes or 1, given.process or 0)
    try:
        run(given, team)
        return True
    except Failure as error:
        say(f"error: {error}" if error.process is None else f"error in process {error.process}: {error}")
    except OSError as error:
        say(f"error: {error}")
    # JAX raises the second for a collective that fails in a function of its own.
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        cause = "XLA failed" if team.size == 1 else "another process was lost, or XLA failed"
        say(f"error: {cause}; {RESUMING}\n{error}")
    except KeyboardInterrupt:
        say(f"interrupted; {RESUMING}")
    return False


def main() -> None:
    given, has_succeeded = options(), False
    try:
        has_succeeded = succeeds(given)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    finally:
        # A normal exit would wait for running chunks, and for the other processes, which wait for this one.
        if not has_succeeded:
            os._exit(1)


if __name__ == "__main__":
    main()
