"""What each token of a span does to its score, and how short the span can be."""

import random
from collections.abc import Sequence

from contextlab.models.vocabulary import Ids
from contextlab.scoring.packed import Scorer

_SWAPS = 3
_WHOLE_UP_TO = 24
"""Tokens. A longer span's swaps are averaged over fewer draws."""


def _falls(scorer: Scorer, span: Ids, changed: Sequence[Ids]) -> list[float]:
    (whole,) = scorer.expand([span], [0.0])
    scores = scorer.begin(changed, [whole.parent]).scores.tolist() if changed else []
    return [whole.scored.score - score for score in scores]


def removal_effects(scorer: Scorer, span: Ids) -> list[float]:
    """How much the score falls when each token is taken out. Nothing, for a single token."""
    cuts = [span[:at] + span[at + 1 :] for at in range(len(span))]
    return _falls(scorer, span, cuts if len(span) > 1 else [])


def swap_effects(scorer: Scorer, span: Ids) -> list[float]:
    """How much it falls on average when each token gives way to a random word."""
    rng, words = random.Random(0), scorer.lm.vocabulary.words
    draws = _SWAPS if len(span) <= _WHOLE_UP_TO else 1
    places = [at for at in range(len(span)) for _ in range(draws)]
    falls = _falls(
        scorer, span, [(*span[:at], rng.choice(words), *span[at + 1 :]) for at in places]
    )
    return [sum(falls[at : at + draws]) / draws for at in range(0, len(falls), draws)]


def shortest(scorer: Scorer, text: str, bar: float) -> str:
    """Take out tokens, the least missed first, for as long as the score stays at the bar."""
    frame = scorer.frame

    def scores(texts: Sequence[str]) -> list[float]:
        spans = [
            ids if ids and len(ids) <= scorer.grid.width else None
            for ids in frame.encode_all(texts)
        ]
        valid = [ids for ids, one in zip(spans, texts, strict=True) if ids and one.strip()]
        found = dict(zip(valid, scorer.begin(valid).scores.tolist() if valid else [], strict=True))
        return [found.get(ids or (), -float("inf")) for ids in spans]

    def without(tokens: Sequence[str], places: Sequence[int]) -> str:
        return "".join(token for at, token in enumerate(tokens) if at not in places)

    while True:
        tokens = frame.pieces(text.strip() if frame.spaced else text)
        places = [at for at, token in enumerate(tokens) if token]
        left = dict(zip(places, scores([without(tokens, [at]) for at in places]), strict=True))
        idle = sorted((at for at in places if left[at] >= bar), key=lambda at: -left[at])
        cuts = [without(tokens, idle[: size + 1]) for size in range(len(idle))]
        if not (
            kept := [cut for cut, score in zip(cuts, scores(cuts), strict=True) if score >= bar]
        ):
            return "".join(tokens)
        text = kept[-1]
