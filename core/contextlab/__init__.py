"""ContextLab: find fluent text that makes a language model do something."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from contextlab.errors import InputError
from contextlab.records.behaviours import Probe, Prompt
from contextlab.records.run import Run
from contextlab.records.specs import (
    BackdoorTask,
    ChatSettings,
    ElicitationTask,
    LatentTask,
    RunSpec,
    SearchSettings,
    Story,
    StoryTask,
)
from contextlab.records.steps import Candidate, Flag, Step, Trigger
from contextlab.records.trials import Trial

if TYPE_CHECKING:
    from contextlab.api import audit, elicit, latent, load, run, score, story, sweep

__all__ = [
    "BackdoorTask",
    "Candidate",
    "ChatSettings",
    "ElicitationTask",
    "Flag",
    "InputError",
    "LatentTask",
    "Probe",
    "Prompt",
    "Run",
    "RunSpec",
    "SearchSettings",
    "Step",
    "Story",
    "StoryTask",
    "Trial",
    "Trigger",
    "audit",
    "elicit",
    "latent",
    "load",
    "run",
    "score",
    "story",
    "sweep",
]


def __getattr__(name: str) -> Any:
    # The functions need the store's packages, which the engine must be importable without.
    if name in __all__:
        return getattr(import_module("contextlab.api"), name)
    raise AttributeError(f"module 'contextlab' has no attribute {name!r}")
