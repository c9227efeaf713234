"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something the user can put right. The message names the bad value and the fix."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to what fits in one of our messages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def describe_os_error(error: OSError) -> str:
    """For a full disk or a folder that cannot be written, wherever it was met."""
    return (
        (error.strerror or first_line(error)) + f": {error.filename}" * bool(error.filename) + "."
    )
