"""Time the stages of a job, and keep each finished one so that it is computed once."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jax
import numpy as np
from filelock import FileLock

from platojax import store
from platojax.errors import InputError
from platojax.progress import Progress, silent


@dataclass(frozen=True)
class Stages:
    """Finished stages lie in `folder`, named by a digest of all that they depend on. With None, nothing is kept."""

    folder: str | Path | None = None
    progress: Progress = silent
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start

    def once[T](self, stage: str, label: str, inputs: Callable[[], object], compute: Callable[[Progress], T]) -> T:
        """The stored result for these inputs, or else a new one. A parallel job that needs the same waits for it."""

        def progress(message: str) -> None:
            self.progress(f"{label}: {message}")

        with self.timed(stage):
            if self.folder is None:
                return compute(progress)
            place = Path(self.folder).expanduser() / f"{stage}-{_digest(inputs())}"
            with FileLock(place.with_suffix(".lock")):
                for unfinished in place.parent.glob(f".{place.name}-*"):  # left by a job killed while it saved
                    shutil.rmtree(unfinished)
                if place.exists():
                    try:
                        result = store.load(place)
                        progress("reusing the stored result")
                        return result
                    except InputError:
                        progress(f"{place} is damaged, so it is computed again")
                        shutil.rmtree(place)
                store.save(result := compute(progress), place)
                return result


def _digest(inputs: object) -> str:
    leaves, structure = jax.tree.flatten(inputs)
    digest = hashlib.sha256(_code() + str(structure).encode())
    for leaf in leaves:
        is_array = isinstance(leaf, np.ndarray)
        digest.update(f"{leaf.dtype} {leaf.shape}".encode() + leaf.tobytes() if is_array else f"{leaf!r},".encode())
    return digest.hexdigest()[:24]


@cache
def _code() -> bytes:
    """A digest of the source, which can change while the version number stays."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
