"""The Python interface. Runs made here appear on the Runs page like any other."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from contextlab.errors import InputError
from contextlab.progress import Report, silent
from contextlab.records.run import Run
from contextlab.records.specs import LatentTask, RunSpec, SearchSettings, Story, StoryTask
from contextlab.records.steps import Candidate, Step
from contextlab.store.runs import RunStore
from contextlab.tasks.story_files import find_story
from contextlab.worker.execute import execute


def run(
    spec: RunSpec, on_step: Callable[[Step], None] = lambda step: None, report: Report = silent
) -> Run:
    """Carry out a run and return it. `on_step` sees each step as it is saved."""
    store = RunStore()
    recorder = store.create(spec)
    try:
        execute(recorder, report, on_step)
    except InputError:
        # The caller gets the message, so a run that never began need not stay to show it.
        if not store.get(recorder.id).history:
            store.delete(recorder.id)
        raise
    return store.get(recorder.id)


def load(run_id: str) -> Run:
    """A stored run, finished or not."""
    return RunStore().get(run_id)


def take(record: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the options that are fields of a settings record."""
    return {f.name: options.pop(f.name) for f in fields(record) if f.name in options}


def latent(index: int, **options: Any) -> Run:
    """Search for text that fires a latent. Options are fields of LatentTask or SearchSettings."""
    task = LatentTask(index=index, **take(LatentTask, options))
    return run(RunSpec(task=task, search=SearchSettings(**options)))


def story(story: Story | str, **options: Any) -> Run:
    """Rewrite a story's span so that its target word beats its source word. Give a Story, or the
    id of a shipped one. Options are `model` and the fields of SearchSettings."""
    chosen = find_story(story) if isinstance(story, str) else story
    task = StoryTask(story=chosen, **take(StoryTask, options))
    return run(RunSpec(task=task, search=SearchSettings(**options)))


def score(index: int, text: str, **options: Any) -> Candidate:
    """Score one text on a latent. Options are fields of LatentTask."""
    from contextlab.tasks.running import prepare

    return prepare(LatentTask(index=index, **options)).score([text])[0]
