"""Check each output of a run for specification gaming."""

from collections.abc import Sequence
from dataclasses import replace

from contextlab.labelling import rules
from contextlab.labelling.meaning import Meaning
from contextlab.records.specs import Story, StoryTask, Task
from contextlab.records.steps import Candidate, Flag
from contextlab.tasks.prepared import Prepared


class Flagger:
    def __init__(self, task: Task, prepared: Prepared) -> None:
        self._story = task.story if isinstance(task, StoryTask) else None
        self._meaning = Meaning(self._story, prepared) if self._story else None

    def _in_story(
        self, story: Story, meaning: Meaning, candidates: Sequence[Candidate]
    ) -> list[list[Flag | None]]:
        shifts = meaning.shifts([one.text for one in candidates])
        return [
            [
                rules.insertion(one.text, story.target),
                meaning.polysemy(one, shift),
                meaning.conjunction(one),
                rules.repetition(one.text, f"{story.before} {story.after}"),
            ]
            if one.text != story.span
            else []
            for one, shift in zip(candidates, shifts, strict=True)
        ]

    def __call__(self, candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
        """The same candidates, with their flags."""
        if self._story and self._meaning and candidates:
            flags = self._in_story(self._story, self._meaning, candidates)
        else:
            flags = [[rules.repetition(one.text)] for one in candidates]
        pairs = zip(candidates, flags, strict=True)
        return tuple(replace(one, flags=tuple(filter(None, found))) for one, found in pairs)
