"""Work that fits the memory of the visible devices: jobs spread over them in chunks, and long compiled loops."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

# A CPU gains nothing from a batch that outgrows its cache.
_CPU_BYTES = 2**25


def visible_devices() -> list[Any]:
    """This process's devices of the kind that JAX uses by default."""
    default = jax.config.jax_default_device
    return jax.local_devices(backend=getattr(default, "platform", default))


@cache
def jit_long_loop[**P, T](function: Callable[P, T], *static: str) -> Callable[P, T]:
    """`jax.jit` without XLA's YNNPACK kernels, whose buffers fragment glibc's heap by up to 2 MB a step."""
    options = {"xla_cpu_experimental_ynn_fusion_type": ""}
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:  # another XLA may not know the option
        options = {}
    return jax.jit(function, static_argnames=static, compiler_options=options)


def chunk_size(jobs: int, job_bytes: int) -> int:
    """Jobs to run at once: the same number on each device, with as little padding in the last chunk as can be."""
    devices = visible_devices()
    memory = devices[0].memory_stats()
    room = (memory["bytes_limit"] - memory["bytes_in_use"]) // 2 if memory else _CPU_BYTES
    each = -(-jobs // len(devices))
    chunks = -(-each // max(1, room // job_bytes))
    return -(-each // chunks) * len(devices)


@jax.jit(static_argnames=("function", "settings"))
def _run_chunk(function: Callable[..., Any], settings: Hashable, jobs: Any, common: Any) -> Any:
    return jax.shard_map(
        jax.vmap(lambda job, common: function(job, common, settings), in_axes=(0, None)),
        mesh=Mesh(np.array(visible_devices()), ("jobs",)),
        in_specs=(PartitionSpec("jobs"), PartitionSpec()),
        out_specs=PartitionSpec("jobs"),
        check_vma=False,  # jobs never communicate
    )(jobs, common)


def map_jobs(
    function: Callable[..., Any],
    jobs: Any,
    common: Any,
    settings: Hashable,
    job_bytes: int,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> Any:
    """Stack `function(job, common, settings)` over the leading axis of the pytree `jobs`, as NumPy arrays.

    Every device gets a copy of `common`. One compilation serves all chunks, and `report` is called after each.
    """
    total = len(jax.tree.leaves(jobs)[0])
    size = chunk_size(total, job_bytes)

    def chunks() -> Iterator[Any]:
        for start in range(0, total, size):
            chosen = np.arange(start, start + size) % total
            chunk = jax.tree.map(lambda leaf, chosen=chosen: leaf[chosen], jobs)
            yield jax.device_get(_run_chunk(function, settings, chunk, common))
            report(min(start + size, total), total)

    return jax.tree.map(lambda *parts: np.concatenate(parts)[:total], *chunks())
