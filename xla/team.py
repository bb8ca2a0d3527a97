"""The processes that run one export together."""

import functools
import socket
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.extend.backend
import numpy as np

# JAX has no public way to choose where CPUs listen, or to wait without a collective's time limit. Its version is pinned.
from jax._src.distributed import global_state
from jax._src.lib import _jax
from jax._src.xla_bridge import make_cpu_client
from manifest import Array, Failure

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
        address = address_towards(coordinator)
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
        # By default CPUs listen at the address of the host's name, whatever network the coordinator is on.
        collectives = _jax.make_gloo_tcp_collectives(global_state.client, hostname=address)
        jax.extend.backend.register_backend_factory("cpu", lambda: make_cpu_client(collectives), fail_quietly=False)

    def wait(self) -> None:
        """Waits until all have come this far."""
        if self.size > 1:
            global_state.client.wait_at_barrier("genjit", PATIENCE * 1000)

    def part(self) -> None:
        """Waits likewise, and ends the team."""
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
        flags, lengths, sums = gatherer()(np.array([failed, len(own), zlib.crc32(own)])).T
        each = [own] * self.size
        if len(set(zip(lengths, sums))) > 1:
            # Each length costs a compilation, so few are used.
            padded = np.frombuffer(own.ljust(1 << int(lengths.max()).bit_length()), np.uint8)
            each = [row[:length].tobytes() for row, length in zip(gatherer()(padded), lengths)]
        if flags.any():
            raise Failure(each[flags.argmax()].decode(), int(flags.argmax()))
        return each

    def led(self, job: Callable[[], bytes]) -> bytes:
        """What `job` gives in the first process, which alone runs it."""
        return self.together(job if self.rank == 0 else bytes)[0]


def address_towards(coordinator: str) -> str:
    """This host's address on the route to the coordinator. Connecting a datagram socket sends nothing."""
    host, _, port = coordinator.rpartition(":")
    try:
        family, kind, _, _, target = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            return str(probe.getsockname()[0])
    except OSError as error:
        raise Failure(f"there is no route to the coordinator `{coordinator}`: {error}") from error


@functools.cache
def gatherer() -> Callable[[Array], Array]:
    """Stacks an array from each process. Unlike `process_allgather`, it allows unequal numbers of devices."""
    mesh = jax.sharding.Mesh([jax.local_devices(rank)[0] for rank in range(jax.process_count())], ("process",))
    by_process = jax.NamedSharding(mesh, jax.P("process"))
    gather = jax.jit(lambda rows: rows, out_shardings=jax.NamedSharding(mesh, jax.P()))
    return lambda own: np.asarray(gather(jax.make_array_from_process_local_data(by_process, own[None])))
