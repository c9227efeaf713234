"""All that a method is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from contextlab.models.chat import Chat
from contextlab.models.infill import Infiller
from contextlab.scoring.packed import Scorer


@dataclass(frozen=True)
class Problem:
    scorer: Scorer
    examples: Sequence[str] = ()
    """Good texts to start from, best first."""
    original: bool = False
    """The example is the text to be rewritten, so that every method starts from it."""
    fillers: Sequence[str] = ()
    """Unrelated texts, from which a random start is cut."""
    brief: str = ""
    """The goal in words. Only the black-box baseline is told it."""
    chat: Chat | None = None
    infiller: Infiller | None = None
