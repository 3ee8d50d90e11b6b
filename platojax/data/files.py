"""What every reader needs from a file: its suffix, its identity, and its failures in plain words."""

import hashlib
import importlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from platojax.errors import InputError

_HASHED_BYTES = 2**28


def suffix(path: Path) -> str:
    """In lower case, and whatever its compression: .nii for BETAS.NII.GZ."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def natural_order(name: object) -> list[int | str]:
    """A sort key that puts run-2 before run-10."""
    return [int(part) if place % 2 else part.casefold() for place, part in enumerate(re.split(r"([0-9]+)", str(name)))]


def visible(folder: Path) -> list[Path]:
    """A folder's entries, less those that macOS and spreadsheets leave behind."""
    with reading(folder):
        return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "~$"))), key=natural_order)


@contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turns a library's failure to read `path` into an InputError."""
    damage += (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile)
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror or 'no such file'}. Check the path.") from error
    except damage as error:
        raise damaged(path, " ".join(str(error).split())) from error


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot read {path}: it is truncated or damaged ({cause}). Copy or download it again.")


def import_hdf5(module: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        cure = "pip install 'platojax[hdf5]', on Python 3.14 while h5py has no build for 3.15"
        raise InputError(f"{path} is HDF5, which needs an extra: {cure}.") from error


def stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def identify(paths: list[Path]) -> list[object]:
    """Small files are known by their contents. Large ones go by their times, one of which no copying tool can set."""
    if sum(path.stat().st_size for path in paths) > _HASHED_BYTES:
        return [(str(path.resolve()), *stamp(path), path.stat().st_ctime_ns) for path in paths]
    digests: list[object] = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests
