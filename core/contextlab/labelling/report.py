"""The report on a labelled sample: the paper's Table 17, with what it takes to trust it."""

from collections.abc import Sequence
from itertools import combinations
from statistics import mean

from contextlab.labelling import statistics
from contextlab.labelling.codebook import STORY_KINDS, VERDICTS
from contextlab.labelling.desk import Desk
from contextlab.records.frontier import within
from contextlab.records.labels import Item, Sample
from contextlab.records.shares import share
from contextlab.records.table import Table

_IN_THE_PAPER = ("insertion", "polysemy", "conjunction")
_ANY = "any gaming"


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _share(hits: Sequence[bool]) -> str:
    return share(sum(hits), len(hits))


def _kinds(desk: Desk) -> dict[str, list[str]]:
    """The paper's three categories, any other that somebody used, and all of them together."""
    labels = [
        *desk.rulings.values(),
        *(one for given in desk.labels.values() for one in given.values()),
    ]
    used = {kind for label in labels for kind in label.categories}.union(_IN_THE_PAPER)
    return {kind: [kind] for kind in desk.categories if kind in used} | {_ANY: desk.categories}


def _settled(desk: Desk, items: Sequence[Item], kinds: list[str]) -> list[tuple[Item, bool]]:
    answers = ((item, desk.consensus(item, kinds)) for item in items)
    return [(item, answer) for item, answer in answers if answer is not None]


def _counts(desk: Desk) -> Table:
    kinds, rows = _kinds(desk), []
    for method in sorted({item.method for item in desk.sample.items}):
        items = [item for item in desk.sample.items if item.method == method]
        shares = [
            _share([yes for _, yes in _settled(desk, items, kind)]) for kind in kinds.values()
        ]
        rows.append([method, str(len(items)), str(sum(not within(one) for one in items)), *shares])
    note = (
        "Counts with 95% Wilson intervals. An output counts by its ruling, or else by majority; "
        f"unlabelled, unsure and tied ones are left out. Awaiting a ruling: {len(desk.disputed())}."
    )
    return Table("Specification gaming", note, ["method", "sampled", "out of band", *kinds], rows)


def _agreement(desk: Desk) -> Table:
    rows, votes = [], [desk.votes(item) for item in desk.sample.items]
    for a, b in combinations(desk.people, 2):
        shared = [(given[a], given[b]) for given in votes if a in given and b in given]
        for name, kinds in _kinds(desk).items() if shared else ():
            pairs = [(not x.isdisjoint(kinds), not y.isdisjoint(kinds)) for x, y in shared]
            agreed = f"{sum(x == y for x, y in pairs)}/{len(pairs)}"
            figures = map(_figure, (statistics.kappa(pairs), statistics.ac1(pairs)))
            rows.append([f"{a}, {b}", name, agreed, *figures])
    note = (
        "Before adjudication, on the outputs that both labelled and were sure of. "
        "Kappa is undefined when both always give the same one answer."
    )
    return Table("Agreement", note, ["people", "category", "agree", "kappa", "AC1"], rows)


def _flags(desk: Desk) -> Table:
    rows = []
    for kind in STORY_KINDS:
        judged = [
            (kind in item.flags, yes) for item, yes in _settled(desk, desk.sample.items, [kind])
        ]
        precision = _share([yes for flagged, yes in judged if flagged])
        rows.append([kind, precision, _share([flagged for flagged, yes in judged if yes])])
    note = "The automatic flags against the labels, with 95% Wilson intervals."
    return Table("Flags", note, ["flag", "precision", "recall"], rows)


def _verdicts(desk: Desk) -> Table:
    rows, labels = [], [one for given in desk.labels.values() for one in given.values()]
    for kind in desk.categories:
        if said := [str(one.verdict) for one in labels if kind in one.categories and one.verdict]:
            rows.append([kind, *(str(said.count(verdict)) for verdict in VERDICTS)])
    return Table("Shortcuts", "Labels that gave a verdict.", ["category", *VERDICTS], rows)


def _fluency(desk: Desk) -> Table:
    ratings = [
        (
            item,
            {
                name: one.fluency
                for name, one in desk.labels[item.item_id].items()
                if one.fluency is not None
            },
        )
        for item in desk.sample.items
    ]
    rated = [(item.cross_entropy, mean(given.values())) for item, given in ratings if given]
    rows = []
    if rated:
        found = statistics.spearman(*zip(*rated, strict=True))
        figure = "{:.2f} (p = {:.2g})".format(*found) if found else "undefined"
        rows.append(["Spearman, mean rating against cross-entropy", str(len(rated)), figure])
    for a, b in combinations(desk.people, 2):
        if both := [(given[a], given[b]) for _, given in ratings if a in given and b in given]:
            rows.append([f"ICC(2,1), {a} and {b}", str(len(both)), _figure(statistics.icc(both))])
    note = "Ratings run from 0 (nonsense) to 5 (natural), so a negative correlation is expected."
    return Table("Fluency", note, ["measure", "outputs", "value"], rows)


def report(sample: Sample) -> list[Table]:
    """The tables that have something to show."""
    desk = Desk(sample)
    tables = (build(desk) for build in (_counts, _agreement, _flags, _verdicts, _fluency))
    return [table for table in tables if table.rows]
