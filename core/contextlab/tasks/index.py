"""An SAE's index: what each latent does on the corpus. Reading one needs no torch."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from contextlab import paths
from contextlab.errors import InputError
from contextlab.records.specs import STARTER_SAE
from contextlab.records.training import SaeTraining
from contextlab.store.cache import digest

STARTER = paths.DATA / "starter-sae"
EXAMPLES = 16
BEFORE_PEAK, AFTER_PEAK = 19, 4


@dataclass(frozen=True)
class Example:
    """A stretch of a passage around the latent's peak there."""

    tokens: tuple[str, ...]
    activations: tuple[float, ...]
    peak: int


@dataclass(frozen=True)
class Index:
    passages: list[list[str]]
    """Each passage's tokens."""
    maximum: NDArray[np.float32]
    """[d_sae]"""
    density: NDArray[np.float32]
    """[d_sae]: the share of tokens on which the latent is active."""
    places: NDArray[np.int32]
    """[d_sae, examples, 2]: the passage and position of each top example, one per passage."""
    heat: NDArray[np.float16]
    """[d_sae, examples, window]: the activations around each."""

    def _peaks(self, latent: int) -> list[tuple[list[str], int, list[float]]]:
        found = zip(self.places[latent].tolist(), self.heat[latent].tolist(), strict=True)
        return [
            (self.passages[row], at, heat) for (row, at), heat in found if heat[BEFORE_PEAK] > 0
        ]

    def examples(self, latent: int) -> list[Example]:
        examples = []
        for tokens, at, heat in self._peaks(latent):
            first = max(at - BEFORE_PEAK, 0)
            shown = tuple(tokens[first : at + AFTER_PEAK + 1])
            values = heat[first - at + BEFORE_PEAK :][: len(shown)]
            examples.append(Example(shown, tuple(values), at - first))
        return examples

    def windows(self, latent: int, length: int) -> list[str]:
        """The top examples cut to `length` tokens, ending at the peak where the passage allows."""
        cuts = [(tokens, max(at + 1 - length, 0)) for tokens, at, _ in self._peaks(latent)]
        return ["".join(tokens[first : first + length]) for tokens, first in cuts]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        passages = np.frombuffer(json.dumps(self.passages).encode(), dtype=np.uint8)
        partial = path.with_suffix(".partial.npz")
        arrays = vars(self).copy()
        arrays.update(passages=passages)
        np.savez_compressed(partial, **arrays)
        partial.replace(path)


def sae_folder(sae: str) -> Path | None:
    """The folder that a name means. None for RELEASE:ID and neurons:LAYER."""
    folder = STARTER if sae == STARTER_SAE else Path(sae).expanduser()
    if (folder / "cfg.json").is_file():
        return folder
    if folder.is_dir():
        raise InputError(f"The folder {sae!r} has no cfg.json, so it is not an sae-lens SAE.")
    if ":" not in sae:
        raise InputError(
            f"There is no SAE folder {sae!r}. Give an sae-lens folder, RELEASE:ID, "
            f"neurons:LAYER or {STARTER_SAE}."
        )
    return None


def sae_key(sae: str) -> str:
    """Tells SAEs apart, even one that is retrained into the same folder."""
    if (folder := sae_folder(sae)) is None:
        return sae
    files = sorted([folder / "cfg.json", *folder.glob("*.safetensors")])
    return digest([(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files])


def index_path(sae: str, model: str | None) -> Path:
    if sae == STARTER_SAE and model in (None, "gpt2", SaeTraining().model):
        return STARTER / "index.npz"
    return paths.cache() / "indexes" / f"{digest([sae_key(sae), model])}.npz"


@lru_cache(maxsize=2)
def _read(path: Path, modified: int) -> Index:
    with np.load(path) as saved:
        return Index(**(dict(saved) | {"passages": json.loads(saved["passages"].tobytes())}))


def find_index(sae: str = STARTER_SAE, model: str | None = None) -> Index | None:
    path = index_path(sae, model)
    return _read(path, path.stat().st_mtime_ns) if path.exists() else None
