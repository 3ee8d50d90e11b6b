"""Results as short tables."""

from collections.abc import Iterable, Mapping


def table(columns: Mapping[str, Iterable[object]]) -> str:
    """Right-aligned columns under their headings; floats get four significant digits."""
    cells = [
        [heading, *(f"{value:.4g}" if isinstance(value, float) else str(value) for value in values)]
        for heading, values in columns.items()
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))
