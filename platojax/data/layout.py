"""Where each column of the responses lies in the brain."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int


@dataclass(frozen=True, eq=False)
class Volume:
    """Column `columns[i]` is voxel `places[i]` of the grid, counted in C order. `space` is the NIfTI sform code."""

    columns: Int[np.ndarray, " voxels"]
    places: Int[np.ndarray, " voxels"]
    shape: tuple[int, ...]
    affine: Float[np.ndarray, "4 4"]
    space: int = 2


@dataclass(frozen=True, eq=False)
class Surface:
    """Column `columns[i]` is vertex `places[i]` of a mesh. `structure` is its GIFTI name, such as CortexLeft."""

    columns: Int[np.ndarray, " voxels"]
    places: Int[np.ndarray, " voxels"]
    vertices: int
    structure: str


type Layout = tuple[Volume | Surface, ...]
