"""A user's entry in a sweep: texts made elsewhere, or a function in a file."""

import runpy
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from contextlab.errors import InputError
from contextlab.records.specs import LatentTask, StoryTask, Task
from contextlab.records.sweeps import OwnMethod
from contextlab.store.tables import each_row, read_bytes, read_table


def _task_id(task: Task) -> str:
    """How a file of texts names a task."""
    if isinstance(task, LatentTask):
        return str(task.index)
    return task.story.id if isinstance(task, StoryTask) else Path(task.organism or "").name


def _enter(texts: Sequence[str], workbench: Any) -> None:
    workbench.score(texts)


def _call(path: Path, name: str, workbench: Any) -> Any:
    return runpy.run_path(str(path))[name](workbench)


def entered_texts(file: Path) -> Callable[[Task], OwnMethod]:
    by_task = defaultdict[str, list[str]](list)
    for row in each_row(read_table(read_bytes(file), ["task", "text"]), dict):
        by_task[row["task"].strip().lower().removesuffix(".0")].append(row["text"])
    return lambda task: partial(_enter, by_task[_task_id(task).lower()])


def entered_function(folder: Path, place: str) -> OwnMethod:
    file, _, name = place.rpartition(":")
    if not (path := (folder / file).resolve()).is_file():
        raise InputError(f"Write function as FILE.py:NAME. There is no file {str(path)!r}.")
    return partial(_call, path, name)
