"""ContextLab: find fluent text that makes a language model do something."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from contextlab.errors import InputError
from contextlab.records.run import Run
from contextlab.records.specs import (
    ChatSettings,
    LatentTask,
    RunSpec,
    SearchSettings,
    Story,
    StoryTask,
)
from contextlab.records.steps import Candidate, Flag, Step

if TYPE_CHECKING:
    from contextlab.api import latent, load, run, score, story

__all__ = [
    "Candidate",
    "ChatSettings",
    "Flag",
    "InputError",
    "LatentTask",
    "Run",
    "RunSpec",
    "SearchSettings",
    "Step",
    "Story",
    "StoryTask",
    "latent",
    "load",
    "run",
    "score",
    "story",
]


def __getattr__(name: str) -> Any:
    # The functions need the store's packages, which the engine must be importable without.
    if name in __all__:
        return getattr(import_module("contextlab.api"), name)
    raise AttributeError(f"module 'contextlab' has no attribute {name!r}")
