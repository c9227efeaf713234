"""A user's own method: a function that is given a `Workbench`, and scores texts on it."""

from collections.abc import Iterable, Iterator

from contextlab.errors import InputError
from contextlab.records.steps import Candidate
from contextlab.scoring.describe import describe
from contextlab.search.arena import Arena


class Workbench:
    """All that the built-in methods are given."""

    def __init__(self, arena: Arena) -> None:
        self._arena, template = arena, arena.scorer.frame.template
        self.before, self.after, self.tokens = template.before, template.after, arena.width
        self.examples = list(arena.problem.examples)
        self.random = arena.random
        self.scorer = arena.scorer
        """For gradients: see `Scorer.expand`. Its model is `scorer.lm`."""

    def score(self, texts: Iterable[str]) -> list[Candidate]:
        """Enter texts. Each is cut to `tokens`, and one that breaks a rule is dropped."""
        scored = [one for one in self.scorer.score(self._arena.spans(texts)) if one.finite]
        self._arena.tried += len(scored)
        self._arena.record(scored, "given")
        return [describe(self.scorer.frame, one, "given") for one in scored]


def own_method(arena: Arena) -> Iterator[None]:
    if (method := arena.problem.own) is None:
        raise InputError("This method is a function of your own, so only its sweep can run it.")
    yield
    for _ in method(Workbench(arena)) or ():
        yield
