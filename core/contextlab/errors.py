"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something the user can put right. The message names the bad value and the fix."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to what fits in one of our messages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
