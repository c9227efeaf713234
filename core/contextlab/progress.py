"""How slow work tells its caller what it is doing. Library code never prints."""

from collections.abc import Callable

Report = Callable[[str, float | None], None]
"""Receives what is happening and the share done, or None when that is unknown."""


def silent(message: str, done: float | None) -> None:
    """The report that nobody hears."""
