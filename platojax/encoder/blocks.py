"""Voxels a block at a time, padded to a few shapes so that subjects share their compiled code."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import Array, Float

from platojax.errors import InputError

BLOCK_VALUES = 2**25
TILE = 2048  # rows
STRIP = 32  # voxels


class Responses(Protocol):
    """Trials x voxels: an array, or anything that reads `[:, a:b]` on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def as_responses(responses: Any) -> Responses:
    """Leave arrays, lazy or not, unread; convert lists and data frames."""
    if not hasattr(responses, "dtype"):
        responses = np.asarray(responses)
    if len(responses.shape) != 2 or 0 in responses.shape or np.dtype(responses.dtype).kind not in "biuf":
        raise InputError(
            f"responses must be real numbers, trials x voxels, but are {responses.dtype} of shape {responses.shape}. "
            "For a single trial, pass responses[None]."
        )
    return responses


def bucket(count: int) -> int:
    """The padded length: a power of two."""
    return max(64, 1 << (int(count) - 1).bit_length())


def pad(values: np.ndarray, length: int) -> np.ndarray:
    """Append zeros along the first axis."""
    return np.pad(values, [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1))


def block_width(shape: tuple[int, ...]) -> int:
    """Voxels in a block. At a power of two, the rows of a strip would all compete for one line of the cache."""
    widest = max(64, min(1024, BLOCK_VALUES // bucket(shape[0])))
    return min(bucket(shape[1]), widest + STRIP)


def pad_block[T](by_voxel: T, columns: slice, width: int) -> T:
    """One block's part of a tree of arrays that have a row for each voxel."""
    return jax.tree.map(lambda values: pad(values[columns], width), by_voxel)


def _aligned_zeros(rows: int, width: int) -> np.ndarray:
    """JAX on the CPU uses an array without copying it only if it starts on a multiple of 64 bytes."""
    memory = np.zeros(rows * width + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][: rows * width].reshape(rows, width)


def require_finite(block: np.ndarray, columns: slice, used: np.ndarray) -> None:
    """Refuse NaN and infinity in the `used` columns of a block."""
    if block.dtype.kind == "f" and (bad := ~np.isfinite(block) & used).any():
        trial, voxel = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"responses hold {block[trial, voxel]} at trial {trial}, voxel {columns.start + voxel} (counting from 0). "
            "Drop that trial, fill the value in, or leave the whole voxel out of the fit."
        )


def stream(
    responses: Responses, origin: Callable[[np.ndarray, slice], np.ndarray]
) -> Iterator[tuple[slice, Float[Array, "rows width"]]]:
    """Each block's columns and its values less `origin(block, columns)`, read while the last one is in use.

    The subtraction comes before the rounding to float32, which would lose a small signal on a large offset. Two
    buffers take turns, so finish with a block before asking for the next, and ignore what lies past its columns.
    """
    trials, voxels = responses.shape
    width = block_width(responses.shape)
    buffers = [_aligned_zeros(bucket(trials), width) for _ in range(2)]

    def read(start: int) -> tuple[slice, Array]:
        columns, buffer = slice(start, min(start + width, voxels)), buffers[start // width % 2]
        block = np.asarray(responses[:, columns])
        np.subtract(block, origin(block, columns), out=buffer[:trials, : block.shape[1]], casting="same_kind")
        return columns, jax.device_put(buffer, may_alias=True)

    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(read, 0)
        for start in range(width, voxels, width):
            current, ahead = ahead.result(), reader.submit(read, start)
            yield current
        yield ahead.result()
