"""The processes that run one export together."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from manifest import Failure

# The seconds of silence after which a process counts as lost.
HEARTBEAT = 30
# Chains take different times, so a process that has finished waits for as long as the others live.
PATIENCE = 10**7


@dataclass(frozen=True)
class Team:
    """Every member must make the same calls, in the same order."""

    size: int = 1
    rank: int = 0

    def join(self, coordinator: str) -> None:
        # That service would swallow SIGTERM.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(
            coordinator,
            self.size,
            self.rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,
            heartbeat_timeout_seconds=HEARTBEAT,
            shutdown_timeout_seconds=PATIENCE,
        )

    def part(self) -> None:
        """Waits until all have come this far."""
        if self.size > 1:
            jax.distributed.shutdown()

    def together(self, job: Callable[[], bytes]) -> list[bytes]:
        """What `job` gives in each process. If it fails in one, it fails in all."""
        if self.size == 1:
            return [job()]
        try:
            failed, own = False, job()
        except (Failure, OSError) as error:
            failed, own = True, str(error).encode()
        flags, lengths, sums = process_allgather(np.array([failed, len(own), zlib.crc32(own)])).T
        each = [own] * self.size
        if len(set(zip(lengths, sums))) > 1:
            # Each length costs a compilation, so few are used.
            padded = np.frombuffer(own.ljust(1 << int(lengths.max()).bit_length()), np.uint8)
            each = [row[:length].tobytes() for row, length in zip(process_allgather(padded), lengths)]
        if flags.any():
            raise Failure(each[flags.argmax()].decode(), int(flags.argmax()))
        return each

    def led(self, job: Callable[[], bytes]) -> bytes:
        """What `job` gives in the first process, which alone runs it."""
        return self.together(job if self.rank == 0 else bytes)[0]
