"""How long jobs say what they are doing: by calling a function, such as `print`, with a short phrase."""

from collections.abc import Callable

type Progress = Callable[[str], None]


def silent(message: str) -> None:
    """The default `progress`."""
