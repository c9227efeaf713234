"""A sweep's TOML file, as a list of jobs. No torch."""

import random
import runpy
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from contextlab.errors import InputError
from contextlab.investigation.catalogue import catalogue, read_latents
from contextlab.paths import DATA
from contextlab.records.specs import (
    METHODS,
    BackdoorTask,
    ChatSettings,
    LatentTask,
    RunSpec,
    SearchSettings,
    StoryTask,
    Task,
)
from contextlab.records.sweeps import Job, OwnMethod
from contextlab.store.recordings import SWEEP
from contextlab.store.tables import each_row, read_bytes, read_table, read_text
from contextlab.tasks.organism_files import organism_folder
from contextlab.tasks.story_files import find_story, read_stories, shipped

PRESETS = DATA / "sweeps"
MOST_JOBS = 200_000
_SECTIONS = ("latents", "stories", "organisms")
_SETTINGS = {field.name for field in fields(SearchSettings)} - {"seed", "name"}


@dataclass(frozen=True)
class Sweep:
    name: str
    jobs: Sequence[Job]
    ray: str | None = None
    """A cluster's address, or `local` to start one."""


def _only(table: Any, known: set[str], where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table.")
    if unknown := set(table) - known:
        raise InputError(f"{where} has no key {min(unknown)!r}. Use: {', '.join(sorted(known))}.")
    return dict(table)


def _listed(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise InputError(f"{name} must be a list with something in it, not {value!r:.40}.")
    return value


def _drawn(tasks: Sequence[Any], count: Any) -> list[Any]:
    if count is None:
        return list(tasks)
    if not isinstance(count, int) or not 0 < count <= len(tasks):
        raise InputError(f"count must be from 1 to {len(tasks)}, not {count!r}.")
    return random.Random(0).sample(tasks, len(tasks))[:count]


def _tasks(section: str, table: dict[str, Any], folder: Path) -> list[Task]:
    """Takes the keys that choose tasks out of the table."""
    ids, file, count = (table.pop(key, None) for key in ("ids", "file", "count"))
    ids, data = ids is not None and _listed(ids, "ids"), file and read_bytes(folder / str(file))
    shared = {key: table.pop(key) for key in ("sae", "model", "objective") if key in table}
    tasks: Sequence[Task]
    if section == "latents":
        if shared.get("sae") and not (ids or file):
            raise InputError("Give the latents of another SAE as ids, or in a file.")
        known = {one.index: one for one in catalogue() if "sae" not in shared}
        chosen = [known.get(one) or LatentTask(index=one) for one in ids or ()]
        tasks = [
            replace(one, **shared)
            for one in chosen or (read_latents(data) if file else catalogue())
        ]
    elif section == "stories":
        ours = [one for five in shipped().values() for one in five]
        stories = [find_story(str(one)) for one in ids or ()] or (
            read_stories(data) if file else ours
        )
        numbered = [replace(one, id=one.id or str(row)) for row, one in enumerate(stories, 1)]
        tasks = [StoryTask(story=one, **_only(shared, {"model"}, "[stories]")) for one in numbered]
    else:
        _only(shared, set(), "[organisms]")
        names = [
            str(folder / one) if (folder / one).is_dir() else one for one in map(str, ids or ())
        ]
        for name in _listed(names, "The ids of [organisms]"):
            organism_folder(name)
        tasks = [BackdoorTask(organism=name) for name in names]
    return _drawn(list(dict.fromkeys(tasks)), count)


def task_id(task: Task) -> str:
    """How a file of texts names a task."""
    if isinstance(task, LatentTask):
        return str(task.index)
    return task.story.id if isinstance(task, StoryTask) else Path(task.organism or "").name


def _enter(texts: Sequence[str], workbench: Any) -> None:
    workbench.score(texts)


def _from_file(path: Path, name: str, workbench: Any) -> Any:
    return runpy.run_path(str(path))[name](workbench)


def _own(table: dict[str, Any], folder: Path) -> Mapping[str, OwnMethod] | None:
    """Takes `texts` or `function` out of a method's table. -> what to run for each task id."""
    if "texts" in table:
        by_task, data = (
            defaultdict[str, list[str]](list),
            read_bytes(folder / str(table.pop("texts"))),
        )
        for row in each_row(read_table(data, ["task", "text"]), dict):
            by_task[row["task"].strip().lower().removesuffix(".0")].append(row["text"])
        entries = {task: partial(_enter, texts) for task, texts in by_task.items()}
        return defaultdict(lambda: partial(_enter, ()), entries)
    if "function" not in table:
        return None
    file, _, name = str(table.pop("function")).rpartition(":")
    if not (path := (folder / file).resolve()).is_file():
        raise InputError(f"Write function as FILE.py:NAME. There is no file {str(path)!r}.")
    return defaultdict(lambda: partial(_from_file, path, name))


def _settings(layers: Sequence[dict[str, Any]], name: str, seed: Any) -> SearchSettings:
    merged: dict[str, Any] = {}
    for layer in layers:
        if {"seconds", "steps"} & set(layer):
            merged |= {"seconds": None, "steps": None}
        merged |= layer
    chat = _only(merged.pop("chat", {}), {one.name for one in fields(ChatSettings)}, "chat")
    return SearchSettings(**merged, chat=ChatSettings(**chat), name=name, seed=seed)


def _jobs(config: dict[str, Any], folder: Path, given: Mapping[str, OwnMethod]) -> Iterator[Job]:
    common = _only(config.get("search", {}), _SETTINGS, "[search]")
    if not isinstance(defined := config.get("method", {}), dict):
        raise InputError('List the methods as methods = ["auto"]. [method.NAME] defines one.')
    for section in (name for name in _SECTIONS if name in config):
        keys = _SETTINGS | {"ids", "file", "count", "sae", "model", "objective", "methods"}
        table = _only(config[section], keys, f"[{section}]")
        tasks, arms = _tasks(section, table, folder), []
        listed = _listed(table.pop("methods", config.get("methods", ["auto"])), "methods")
        for name in dict.fromkeys([*map(str, listed), *given]):
            own_table = _only(defined.get(name, {}), _SETTINGS | {"texts", "function"}, name)
            own = (
                defaultdict(partial(given.__getitem__, name))
                if name in given
                else _own(own_table, folder)
            )
            method = "own" if own is not None else own_table.get("method", name)
            if own is None and method not in METHODS:
                raise InputError(f"There is no method {method!r}. Use: {', '.join(METHODS)}.")
            for seed in _listed(config.get("seeds", [0]), "seeds"):
                arms.append(
                    (_settings([common, table, own_table | {"method": method}], name, seed), own)
                )
        if len(tasks) * len(arms) > MOST_JOBS:
            raise InputError(f"A sweep may have at most {MOST_JOBS:,} runs of each kind.")
        for task in tasks:
            for settings, own in arms:
                mine = None if own is None else own[task_id(task).lower()]
                yield Job(RunSpec(task=task, search=settings), mine)


def read_sweep(config: str | Path, methods: Mapping[str, OwnMethod] = {}) -> Sweep:
    """`config` is a file or a preset's name. `methods` are run besides those that it lists."""
    path = Path(config) if Path(config).exists() else PRESETS / f"{config}.toml"
    if not path.is_file():
        presets = ", ".join(sorted(file.stem for file in PRESETS.glob("*.toml")))
        raise InputError(f"There is no file {str(config)!r}. The presets are: {presets}.")
    try:
        loaded = tomllib.loads(read_text(read_bytes(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    known = {"name", "methods", "seeds", "ray", "search", "method", *_SECTIONS}
    table, name = _only(loaded, known, path.name), str(loaded.get("name", path.stem))
    if name == SWEEP:
        raise InputError(f"The name {SWEEP!r} belongs to the shipped sweep. Choose another.")
    if not (jobs := list(_jobs(table, path.parent, methods))):
        raise InputError(f"{path.name} has no tasks. Add [latents], [stories] or [organisms].")
    return Sweep(name, jobs, str(table["ray"]) if "ray" in table else None)
