"""The errors that users are meant to see."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the place, the cause and the cure."""
