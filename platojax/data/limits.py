"""The largest inputs that are read. Sizes are checked from headers, before any values."""

from platojax.errors import InputError

MOST = {
    "subjects": 1_000,
    "trials": 2_000_000,
    "voxels": 20_000_000,
    "places in a grid": 2**27,
    "bytes read whole": 2**31,
}


def check_limit(what: str, count: int, source: object, cure: str) -> None:
    if count > MOST[what]:
        raise InputError(f"{source}: {count:,} {what} are over the limit of {MOST[what]:,}. {cure}")
