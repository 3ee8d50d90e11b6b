"""The errors that users are meant to see, and the sizes beyond which input is refused."""

MOST = {
    "subjects": 1_000,
    "trials": 1_000_000,
    "voxels": 2_000_000,
    "places in a grid": 2**27,
    "bytes read whole": 2**31,
}


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the place, the cause and the cure."""


def check_limit(what: str, count: int, source: object, cure: str) -> None:
    if count > MOST[what]:
        raise InputError(f"{source}: {count:,} {what} are over the limit of {MOST[what]:,}. {cure}")
