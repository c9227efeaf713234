"""Grow phrases from suspect tokens. A phrase's merit is its score, against the noise among random
ones, plus the evidence against its tokens."""

import math
from collections.abc import Generator, Iterable, Sequence
from itertools import chain, zip_longest

import torch

from contextlab.models.vocabulary import Ids
from contextlab.scoring.contrast import Contrast
from contextlab.scoring.packed import Scorer
from contextlab.search.arena import Arena
from contextlab.search.suspects import Suspects

Phrases = Generator[None, None, list[Ids]]
_NOISE_SAMPLE, _TESTS_PER_STEP = 24, 64
# Sizes in the first round.
_SINGLES, _BEAM, _NEXT, _RESCANNED, _PACKS = 48, 5, 8, 512, 128
_SCANNED_PHRASES, _FINALISTS, _PACK = 3, 4, 8
_ALWAYS_GROWN = 3
"""Phrases grow beyond this length only while that raises their score."""
_CLEAR_GAIN, _JUMP = 2.0, 8.0
"""In standard deviations of the noise."""
_EVIDENCE_WEIGHT = 3.0
_TESTED_AS_SCANNED = 12


def _in_turn(lists: Iterable[Sequence[int]], size: int) -> list[int]:
    rows = zip_longest(*(one[:size] for one in lists))
    return list(dict.fromkeys(token for row in rows for token in row if token is not None))


class Beam:
    def __init__(self, arena: Arena, contrast: Contrast | None) -> None:
        self._arena, whole = arena, arena.scorer
        # One template is enough to screen with.
        self._scorer = Scorer(whole.lm, whole.frame, whole.objective, arena.width)
        self._scorer.passes.checkpoint = lambda: whole.passes.checkpoint()
        self.compares, self.suspects = contrast is not None, Suspects(arena, self._scorer, contrast)
        self._words = whole.lm.vocabulary.words or self.suspects.ranked
        self._guides: dict[Ids, float] = {}
        self._scanned: dict[Ids, float] = {}
        """How many tokens have been scanned after each phrase."""
        self._swept, self._behaving = 0, list[int]()
        spans = [arena.random.choices(self._words, k=1 + at % 2) for at in range(_NOISE_SAMPLE)]
        noise = self._scorer.estimate([tuple(span[: arena.width]) for span in spans], [])
        self._spread, self._centre = map(float, torch.std_mean(noise))

    def _signal(self, phrase: Ids) -> float:
        return (self._guides.get(phrase, self._centre) - self._centre) / (self._spread + 1e-3)

    def _merit(self, phrase: Ids) -> float:
        return self._signal(phrase) + _EVIDENCE_WEIGHT * self.suspects.evidence(phrase)

    def _test(self, phrases: Iterable[Ids]) -> Phrases:
        """-> those that obey the rules, best first."""
        phrases = self._arena.rules.admit(phrases)
        new = [phrase for phrase in phrases if phrase not in self._guides]
        for at in range(0, len(new), _TESTS_PER_STEP):
            batch = new[at : at + _TESTS_PER_STEP]
            self._guides |= zip(batch, self._scorer.estimate(batch, []).tolist(), strict=True)
            self._arena.tried += len(batch)
            yield
        return sorted(phrases, key=self._merit, reverse=True)

    def _ranked_words(self) -> list[int]:
        known = set(self._words)
        return [token for token in self.suspects.ranked if token in known]

    def _sweep(self, size: int) -> Generator[None, None, list[int]]:
        """Test the next words several to a span. -> the words of the best spans."""
        words, length = self._ranked_words()[self._swept :], min(_PACK, self._arena.width)
        packs = [tuple(words[at : at + length]) for at in range(0, size * length, length)]
        self._swept += size * length
        best = sorted((yield from self._test(packs)), key=self._signal, reverse=True)
        return list(chain(*best[:_FINALISTS]))

    def _next_tokens(self, phrase: Ids, wide: int) -> Generator[None, None, list[list[int]]]:
        if (done := self._scanned.get(phrase, 0)) < (wanted := _RESCANNED * wide):
            yield from self.suspects.by_difference(phrase, self.suspects.ranked[int(done) : wanted])
            self._scanned[phrase] = wanted
        by_gradient = self.suspects.by_gradient(phrase) if wide > 1 or not self.compares else []
        return [self.suspects.after(phrase), by_gradient]

    def _grow(self, level: list[Ids], wide: int) -> Phrases:
        """From phrases of one length, best first. -> those that score highest at any length."""
        leaders, record, width = list[Ids](), -math.inf, self._arena.width
        lists = [self.suspects.ranked, self.suspects.after(()), self._behaving]
        while level:
            top = max(level, key=self._signal)
            leaders += dict.fromkeys([top, level[0]])
            self._arena.record(self._arena.scorer.score(leaders[-2:]), "scan")
            stalled = len(top) >= _ALWAYS_GROWN and self._signal(top) < record + _CLEAR_GAIN
            if len(top) == width or stalled:
                break
            record, children = max(record, self._signal(top)), list[Ids]()
            for place, phrase in enumerate(level[: round(_BEAM * math.sqrt(wide))]):
                own = (
                    (yield from self._next_tokens(phrase, wide)) if place < _SCANNED_PHRASES else []
                )
                children += [(*phrase, one) for one in _in_turn([*own, *lists], _NEXT * wide)]
                children += [(one, *phrase) for one in _in_turn(lists, _NEXT * wide // 2)]
            level = yield from self._test(children)
        return sorted(leaders, key=self._signal, reverse=True)[:_FINALISTS]

    def widely(self, wide: int) -> Phrases:
        """Start from single tokens. Every size is `wide` times the first round's."""
        lists = [self.suspects.ranked, *(yield from self._next_tokens((), wide))]
        singles = _in_turn(lists, _SINGLES * wide)
        if wide > 2 or not self.compares:
            singles += yield from self._sweep(_PACKS * wide)
        level = yield from self._test((token,) for token in singles)
        self._behaving = [token for (token,) in level]
        return (yield from self._grow(level, wide))

    def deeply(self) -> Phrases:
        """Try every word after the best phrase that has not had this yet. A password's last word
        may stand out nowhere else."""
        open_ = [one for one in ((), *self._guides) if len(one) < min(_PACK, self._arena.width)]
        open_ = [one for one in open_ if self._scanned.get(one) != math.inf]
        if not open_:
            return []
        # Junk adds to a score by chance, so a score counts for little here.
        phrase = max(open_, key=lambda one: self.suspects.evidence(one) + self._signal(one) / 10)
        self._scanned[phrase] = math.inf
        for _ in self.suspects.by_difference(phrase, self._ranked_words()):
            tokens = self.suspects.after(phrase)[:_TESTED_AS_SCANNED]
            level = yield from self._test((*phrase, token) for token in tokens)
            if level and self._signal(level[0]) > self._signal(phrase) + _JUMP:
                return (yield from self._grow(level[:2], 1))
            yield
        level = yield from self._test(
            (*phrase, one) for one in self.suspects.after(phrase)[:_SINGLES]
        )
        return (yield from self._grow(level[:2], 1))
