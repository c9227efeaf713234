"""`auto`: a search that spends full forward passes only on edits that look like winners.

Three lines of search advance together: a champion under each cap on cross-entropy, and explorers.
An explorer starts from another example or a graft of two texts, and either overtakes its champion
or gives way to the next. In one step, each line:

1. draws a few dozen swaps, insertions and deletions (proposals.py);
2. screens them, recomputing only the new token and those where the objective is read;
3. estimates the best few properly, and their combinations;
4. scores the best one or two exactly, and moves if one is not much worse than where it is.

Only exact scores are recorded.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice

import torch

from contextlab.errors import InputError
from contextlab.models.vocabulary import Ids
from contextlab.records.frontier import BAND, READABLE
from contextlab.scoring.passes import FRESH
from contextlab.scoring.results import Expansion, Parent, Scored
from contextlab.search.arena import Arena
from contextlab.search.edits import NEW, Edit, apply, combined
from contextlab.search.lines import Line
from contextlab.search.proposals import grafts, propose

_CAPS = (BAND[1], READABLE[1])
_RANDOM_STARTS = 8
_SCREENED = 64
_SHORTLIST, _PER_POSITION, _COMBINATIONS, _EXACT = 6, 2, 4, 2
_HOPE = 0.02
"""How far below the bar an estimate may be and still earn a closer look."""
_PATIENCE = 5
_LINES = 3
_STALLED, _STALLED_TURN = 8, 3
_PLANS = (False, True, True)
"""Whether each explorer in turn starts from a graft."""
_GRAFTS_SCORED = 3


@dataclass(frozen=True)
class Option:
    """A text that a line might move to."""

    ids: Ids
    edits: Sequence[Edit]
    cross_entropy: float
    """A guess."""


def _options(arena: Arena, line: Line, edit_sets: Sequence[Sequence[Edit]]) -> list[Option]:
    made = {apply(line.current.ids, edits)[0]: edits for edits in edit_sets}
    spans = arena.rules.admit(ids for ids in made if ids not in line.seen)
    line.seen.update(spans)
    return [Option(ids, made[ids], line.cross_entropy_after(made[ids])) for ids in spans]


def _stale_sources(expansion: Expansion, options: Sequence[Option], width: int) -> torch.Tensor:
    """[options, columns]: borrow every token from the parent but the new one and, if they come
    after the edit, those that the objective reads and the one before each."""
    read = expansion.focus > 0
    read[:-1] |= read[1:].clone()
    columns = torch.arange(len(read))
    sources = columns.repeat(len(options), 1)
    for row, option in zip(sources, options, strict=True):
        origins = apply(expansion.parent.ids, option.edits)[1]
        row[:width] = torch.tensor(origins + [NEW] * (width - len(origins)))
    changed = (sources != columns).cumsum(1) > 0
    fresh = (sources == NEW) | (changed & read[sources])
    # A pass needs at least one token of each text.
    ends = torch.tensor([len(option.ids) - 1 for option in options])
    idle = ~(fresh & ((columns <= ends[:, None]) | (columns >= width))).any(1)
    fresh[idle, ends[idle]] = True
    return sources.masked_fill(fresh, FRESH)


def _shortlist(ranked: Sequence[tuple[float, Option]]) -> list[tuple[float, Option]]:
    """The best screened options, spread over positions so that they can be combined."""
    taken: Counter[int] = Counter()
    spread = []
    for merit, option in ranked:
        taken[option.edits[0].at] += 1
        if taken[option.edits[0].at] <= _PER_POSITION:
            spread.append((merit, option))
    return spread[:_SHORTLIST]


class Auto:
    def __init__(self, arena: Arena) -> None:
        self.arena, self.scorer = arena, arena.scorer
        self._begun: set[tuple[float, Ids]] = set()
        self._starts: list[Scored] = []
        self._donors: list[Scored] = []
        self._champions: dict[float, Line] = {}
        self._explorers: list[Line] = []
        self._plans = cycle((cap, graft) for graft in _PLANS for cap in _CAPS)

    def _rank(
        self,
        lines: Sequence[Line],
        options: Sequence[Sequence[Option]],
        parents: Sequence[Parent],
        sources: torch.Tensor | None = None,
    ) -> list[list[tuple[float, Option]]]:
        """Each line's options with their estimated merits, best first, from one shared pass."""
        spans = [option.ids for group in options for option in group]
        guides = iter(self.scorer.estimate(spans, parents, sources).tolist() if spans else [])
        merits = [
            [(line.merit(next(guides), option.cross_entropy), option) for option in group]
            for line, group in zip(lines, options, strict=True)
        ]
        return [sorted(group, key=lambda pair: -pair[0]) for group in merits]

    def _expand(self, lines: Sequence[Line]) -> list[Expansion]:
        moved = [line for line in lines if line.expansion is None]
        fresh = self.scorer.expand([line.current.ids for line in moved], [0.0] * len(moved))
        for line, expansion in zip(moved, fresh, strict=True):
            line.expansion = expansion
        return [line.expansion for line in lines if line.expansion]

    def _advance(self, lines: Sequence[Line]) -> None:
        arena, grid, expansions = self.arena, self.scorer.grid, self._expand(lines)
        parents = [expansion.parent for expansion in expansions]
        options, sources = [], [torch.zeros(0, grid.columns, dtype=torch.long)]
        for number, (line, expansion) in enumerate(zip(lines, expansions, strict=True)):
            edits = [edit for edit in propose(arena, expansion) if line.can_afford(edit)]
            edits = arena.random.sample(edits, min(len(edits), _SCREENED))
            options.append(_options(arena, line, [[edit] for edit in edits]))
            arena.tried += len(options[-1])
            if options[-1]:
                own = _stale_sources(expansion, options[-1], grid.width)
                sources.append(torch.where(own == FRESH, FRESH, own + number * grid.columns))
        screened, options = self._rank(lines, options, parents, torch.cat(sources)), []
        for line, ranked in zip(lines, screened, strict=True):
            short = [(m, option) for m, option in _shortlist(ranked) if m > line.bar - 3 * _HOPE]
            good = [option.edits[0] for merit, option in short if merit > line.bar]
            together = _options(arena, line, list(islice(combined(good), _COMBINATIONS)))
            options.append([option for _, option in short] + together)
        finalists = [
            [option.ids for merit, option in ranked[:_EXACT] if merit > line.bar - _HOPE]
            for line, ranked in zip(lines, self._rank(lines, options, parents), strict=True)
        ]
        scored = self._score([ids for group in finalists for ids in group], parents)
        for line, group in zip(lines, finalists, strict=True):
            line.move([one for one in scored if one.ids in group])

    def _score(self, spans: Sequence[Ids], parents: Sequence[Parent]) -> list[Scored]:
        scored = [one for one in self.scorer.score(spans, parents) if one.finite]
        self.arena.record(scored, "edit", [parent.ids for parent in parents])
        return scored

    def _begin_line(self, like: Line, texts: Sequence[Scored]) -> Line:
        """A line from the most promising text that no line under this cap has started from."""
        unused = [one for one in texts if (like.cap, one.ids) not in self._begun]
        start = max(unused, key=like.merit_of) if unused else self.arena.random.choice(texts)
        self._begun.add((like.cap, start.ids))
        return Line(like.cap, like.scale, start)

    def _grafted(self, champion: Line) -> list[Scored]:
        rivals = [
            line.best for line in self._champions.values() if line.best and line is not champion
        ]
        donors = self._donors + rivals * (len(self._donors) // 3 + 1)
        spans = grafts(self.arena, champion.best or champion.current, donors)
        spans = [ids for ids in spans if ids not in champion.seen]
        if not spans:
            return []
        champion.seen.update(spans)
        self.arena.tried += len(spans)
        parents = [champion.expansion.parent] if champion.expansion else []
        likeliest = self.scorer.estimate(spans, parents).argsort(descending=True)[:_GRAFTS_SCORED]
        return self._score([spans[index] for index in likeliest.tolist()], parents)

    def _begin(self) -> None:
        spans, origin = self.arena.starts(from_examples=True, count=_RANDOM_STARTS)
        self._starts = [one for one in self.scorer.score(spans) if one.finite]
        if not self._starts:
            raise InputError("The starting text has no finite score.")
        self._donors = list(self._starts)
        self.arena.tried += len(spans)
        self.arena.record(self._starts, origin)
        scale = max(1.0, *(abs(one.guide) for one in self._starts))
        for cap in _CAPS:
            self._champions[cap] = self._begin_line(Line(cap, scale, self._starts[0]), self._starts)

    def _next_lines(self, step: int) -> list[Line]:
        """Champions that have stalled give most of their turns to explorers."""
        champions = self._champions.values()
        lines = [line for line in champions if line.idle < _STALLED or step % _STALLED_TURN == 0]
        while len(lines) + len(self._explorers) < _LINES:
            cap, graft = next(self._plans)
            texts = self._grafted(self._champions[cap]) if graft else []
            self._explorers.append(self._begin_line(self._champions[cap], texts or self._starts))
        return [*lines, *self._explorers][:_LINES]

    def _promote(self) -> None:
        """Swap explorers with the champions that they have overtaken, and retire the idle."""
        champions, going = self._champions, []
        for line in self._explorers:
            if line.record > champions[line.cap].record:
                line, champions[line.cap] = champions[line.cap], line
            if line.idle < _PATIENCE:
                going.append(line)
            elif line.best:
                self._donors.append(line.best)
                self.arena.show(line.best, "edit")
        self._explorers = going
        loose, strict = (champions[cap] for cap in _CAPS)
        if strict.best and strict.record > loose.record:
            champions[loose.cap] = Line(loose.cap, loose.scale, strict.best)
        lines = [*champions.values(), *going]
        scale = max(max(line.scale, line.current.guide) for line in lines)
        for line in lines:
            line.scale = scale

    def steps(self) -> Iterator[None]:
        self._begin()
        for step in count():
            yield
            self._advance(self._next_lines(step))
            self._promote()
