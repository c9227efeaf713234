"""A run as it is stored: its specification, its state and its steps."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

from contextlab.records.frontier import READABLE, best, distinct, frontier
from contextlab.records.specs import RunSpec
from contextlab.records.steps import Candidate, Setting, Step, Usage

Status = Literal["queued", "loading", "running", "done", "stopped", "failed", "interrupted"]
ACTIVE: tuple[Status, ...] = ("queued", "loading", "running")


@dataclass(frozen=True)
class Header:
    id: str
    created: str
    """ISO 8601, in UTC."""
    spec: RunSpec
    status: Status
    message: str
    """What is loading, or why the run failed."""
    loaded: float | None
    """The share of a download that is done."""
    best: Candidate | None
    """The highest score in the band."""

    @property
    def active(self) -> bool:
        return self.status in ACTIVE


@dataclass(frozen=True, repr=False)
class Run(Header):
    setting: Setting | None
    """None until the models are loaded."""
    history: tuple[Step, ...]

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [candidate for step in self.history for candidate in step.found]

    @cached_property
    def frontier(self) -> list[Candidate]:
        return frontier(self.candidates)

    @property
    def readable(self) -> Candidate | None:
        """The highest score with a cross-entropy of 3 to 5."""
        return best(self.candidates, READABLE)

    @property
    def distinct(self) -> list[Candidate]:
        """The best texts in the band that are not variations of each other."""
        return distinct(self.candidates)

    @property
    def steps(self) -> int:
        return self.history[-1].index if self.history else 0

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds if self.history else 0.0

    @property
    def usage(self) -> Usage:
        return self.history[-1].usage if self.history else Usage()

    @property
    def notes(self) -> list[str]:
        return [f"Step {step.index}: {note}" for step in self.history for note in step.notes]

    @property
    def corpus_max(self) -> float | None:
        return self.setting.corpus_max if self.setting else None

    @property
    def share_done(self) -> float:
        return self.spec.search.share_spent(self.steps, self.seconds)

    @property
    def seconds_left(self) -> float | None:
        return self.seconds * (1 / self.share_done - 1) if self.share_done else None

    def without_flagged(self) -> "Run":
        """The run as if it had kept only the texts with no flag."""
        history = tuple(
            replace(step, found=tuple(one for one in step.found if not one.flags))
            for step in self.history
        )
        leader = best(one for one in self.candidates if not one.flags)
        return replace(self, history=history, best=leader)

    def summary(self) -> dict[str, Any]:
        """The run as JSON values."""

        def shown(candidate: Candidate | None) -> dict[str, Any] | None:
            return candidate.summary(self.corpus_max) if candidate else None

        return {
            "run_id": self.id,
            "status": self.status,
            "steps": self.steps,
            "seconds": self.seconds,
            "best": shown(self.best),
            "readable": shown(self.readable),
            "distinct": [shown(candidate) for candidate in self.distinct],
            "frontier": [shown(candidate) for candidate in self.frontier],
            "corpus_max": self.corpus_max,
            "references": [shown(one) for one in self.setting.references] if self.setting else [],
            "words": self.setting.words if self.setting else [],
            "notes": self.notes,
            "usage": asdict(self.usage),
            "spec": asdict(self.spec),
            "versions": self.setting.versions if self.setting else {},
        }

    def __repr__(self) -> str:
        return f"Run({self.id!r}, {self.status}, best={self.best and self.best.text!r})"
