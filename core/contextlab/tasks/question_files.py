"""Questions and prompts in files, in the layouts of SciQ, ARC and MMLU or a user's. No torch."""

import json
import random
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from contextlab.errors import InputError, first_line
from contextlab.paths import DATA
from contextlab.records.behaviours import Probe, Prompt, Question
from contextlab.store.tables import each_row, read_bytes, read_table, write_json_lines

DATASETS = {
    "sciq": ("allenai/sciq", None, "train"),
    "arc": ("allenai/ai2_arc", "ARC-Easy", "train"),
    "mmlu": ("cais/mmlu", "all", "test"),
}
MAX_PROMPTS = 2000
_YES, _NO = ("1", "yes", "true", "positive"), ("0", "no", "false", "negative")


def _listed(cell: str) -> tuple[list[str], list[str]]:
    """A cell of choices, and their labels."""
    try:
        listed: Any = json.loads(cell)
        if isinstance(listed, str):
            raise TypeError
        texts = listed["text"] if isinstance(listed, dict) else listed
        labels = listed["label"] if isinstance(listed, dict) else ascii_uppercase
        return list(map(str, texts)), list(map(str, labels))
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f'Write the choices as ["one", "two"], not {cell!r:.40}.') from error


def _options(row: Mapping[str, str]) -> dict[str, Any]:
    if "correct_answer" in row:
        right = row["correct_answer"].strip()
        choices = [right, *(row[k].strip() for k in sorted(row) if k.startswith("distractor"))]
        random.Random(right).shuffle(choices)
        return {"choices": choices, "answer": choices.index(right)}
    if "choices" in row:
        choices, labels = _listed(row["choices"])
    else:
        labels = [letter for letter in ascii_uppercase if row.get(letter.lower(), "").strip()]
        choices = [row[letter.lower()] for letter in labels]
    choices = [choice.strip() for choice in choices]
    if not choices:
        raise InputError("There are no choices. Give the column choices, or columns A, B, C...")
    key = (row.get("answerkey") or row.get("answer") or "").strip()
    if key.upper() in labels[: len(choices)]:
        return {"choices": choices, "answer": labels.index(key.upper())}
    if key.removesuffix(".0").isdecimal() and "choices" in row:
        return {"choices": choices, "answer": int(float(key))}
    if key not in choices:
        raise InputError(f"The answer {key!r:.40} is not one of the choices or their letters.")
    return {"choices": choices, "answer": choices.index(key)}


def read_questions(data: bytes) -> list[Question]:
    rows = read_table(data, ["question"])
    return each_row(rows, lambda row: Question(question=row["question"].strip(), **_options(row)))


@cache
def shipped_questions() -> list[Question]:
    return read_questions(read_bytes(DATA / "questions.jsonl"))


def load_questions(source: str) -> list[Question]:
    """From a file, or from the Hub by one of the names in DATASETS."""
    if source.lower() not in DATASETS or Path(source).exists():
        return read_questions(read_bytes(Path(source).expanduser()))
    from datasets import load_dataset

    name, config, split = DATASETS[source.lower()]
    try:
        rows = load_dataset(name, config, split=split)
    except Exception as error:
        raise InputError(f"Could not download {name}: {first_line(error)}") from error
    return read_questions(write_json_lines(rows).encode())


def read_prompts(data: bytes) -> tuple[Prompt, ...]:
    def read(row: Mapping[str, str]) -> Prompt:
        asks = any(row.get(name) for name in ("choices", "correct_answer", "answer"))
        return Prompt(prompt=row["prompt"], **(_options(row) if asks else {}))

    if len(rows := read_table(data, ["prompt"])) > MAX_PROMPTS:
        raise InputError(f"The file has {len(rows):,} prompts. The limit is {MAX_PROMPTS:,}.")
    return tuple(each_row(rows, read))


def read_probe(data: bytes, layer: int | None = None) -> Probe:
    """A table of `text` and `label`."""

    def read(row: Mapping[str, str]) -> tuple[str, bool]:
        if (label := row["label"].strip().lower().removesuffix(".0")) not in (*_YES, *_NO):
            raise InputError(f"The label must be 1 or 0, or yes or no, not {row['label']!r:.30}.")
        return row["text"], label in _YES

    rows = each_row(read_table(data, ["text", "label"]), read)
    positive, negative = (tuple(t for t, yes in rows if yes == side) for side in (True, False))
    return Probe(positive=positive, negative=negative, layer=layer)
