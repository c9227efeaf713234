"""EPO-Inpaint (ContextBench 4.2): keep the tokens that matter, and let an infiller write the rest.

The paper ranks tokens by activation, and so inpaints only for latents. Where an objective has no
per-token score, we rank them by the size of its gradient.
"""

import math
from collections.abc import Sequence
from itertools import groupby

from contextlab.models.infill import Gapped
from contextlab.scoring.results import Scored
from contextlab.search.arena import Arena

_TOP_SHARE = 0.25
_KEEP_CHANCE = 0.25
_PROPOSALS = 16


def _importances(arena: Arena, population: Sequence[Scored]) -> list[Sequence[float]]:
    if population[0].activations:
        return [one.activations for one in population]
    expansions = arena.scorer.expand([one.ids for one in population], [0.0] * len(population))
    return [expansion.gradient.norm(dim=1).tolist() for expansion in expansions]


def gapped(arena: Arena, scored: Scored, importance: Sequence[float]) -> Gapped:
    """One member with its unimportant tokens taken out."""
    frame, free = arena.scorer.frame, arena.rules.free(scored.ids)
    pieces = frame.pieces(frame.decode_all([scored.ids])[0])
    pieces[0] = " " * frame.spaced + pieces[0]
    # Most tokens tie at zero, so ties are broken at random.
    ranked = sorted(range(len(pieces)), key=lambda at: (-importance[at], arena.random.random()))
    rest = ranked[math.ceil(len(pieces) * _TOP_SHARE) :]
    masked = {at for at in rest if at in free and arena.random.random() >= _KEEP_CHANCE}
    runs = [(gap, list(run)) for gap, run in groupby(range(len(pieces)), masked.__contains__)]
    return [len(run) if gap else "".join(pieces[at] for at in run) for gap, run in runs]


def inpaint(arena: Arena, population: Sequence[Scored]) -> list[str]:
    infiller, template = arena.problem.infiller, arena.scorer.frame.template
    assert infiller is not None, "Methods that inpaint are given an infiller."
    members = list(zip(population, _importances(arena, population), strict=True))
    texts = [gapped(arena, *member) for member in members * max(_PROPOSALS // len(members), 1)]
    around = template.before.removesuffix(" "), " " * template.spaced + template.after
    return infiller.fill(texts, around, arena.generator, arena.scorer.passes.checkpoint)
