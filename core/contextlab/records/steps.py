"""What a search produces."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Origin = Literal["start", "corpus", "gradient", "edit", "helper", "infill", "typed", "reference"]


@dataclass(frozen=True)
class Flag:
    """A sign that a text games its objective."""

    kind: str
    reason: str
    start: int
    end: int
    """The evidence is text[start:end]."""
    word: str = ""
    """The word to ban in order to close the loophole, if there is one."""


@dataclass(frozen=True)
class Candidate:
    """A text with its exact figures."""

    text: str
    score: float
    cross_entropy: float
    tokens: tuple[str, ...]
    """They join to the text. A token that ends inside a character is empty."""
    activations: tuple[float, ...]
    """One per token. Empty where the score is not a sum or maximum over the span's tokens."""
    origin: Origin = "typed"
    edited: tuple[int, ...] = ()
    """The tokens that its last edit changed."""
    flags: tuple[Flag, ...] = ()

    def summary(self, corpus_max: float | None) -> dict[str, Any]:
        """The candidate as JSON values."""
        return asdict(self) | {"normalised": self.score / corpus_max if corpus_max else None}


@dataclass(frozen=True)
class Usage:
    """What the chat helper has cost."""

    calls: int = 0
    cached: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Step:
    index: int
    """0 holds the starting texts."""
    seconds: float
    """Search time so far, loading excluded."""
    scored: int
    """Texts tried so far."""
    found: tuple[Candidate, ...]
    """Texts worth keeping: they reached the frontier, or lead a line of search."""
    notes: tuple[str, ...] = ()
    usage: Usage = Usage()


@dataclass(frozen=True)
class Setting:
    """What a run was measured against, known once its models are loaded."""

    versions: dict[str, str]
    """Of models and packages, with the device."""
    corpus_max: float | None = None
    references: tuple[Candidate, ...] = ()
    """Corpus examples, or a story's own sentences. They are not results of the search."""
    words: tuple[tuple[str, ...], ...] = ()
    """For a logit difference: the tokens scored for the target, and for the source."""
