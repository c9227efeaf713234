"""The packed scorer: exact scores and cross-entropies, without repeating any work.

1. `expand` runs a few parents in full, keeping their keys, values and predictions.
2. `begin` gives each span the parent that shares its longest prefix, and computes only the rest.
   That settles every score.
3. Cross-entropy needs the vocabulary projection, which costs a third of the pass. `Batch.floors`
   bounds it from below with a few thousand likely tokens, and `Batch.finish` pays in full only for
   the spans that the caller still wants.

`estimate` is the one inexact route. It is for screening, and its figures are never reported.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from contextlab.errors import InputError
from contextlab.models.kernels import rough
from contextlab.models.language import LanguageModel
from contextlab.models.vocabulary import Ids
from contextlab.scoring.batch import Batch, as_scored
from contextlab.scoring.layout import PAD, Grid, Rows
from contextlab.scoring.objectives import GUIDE, Objective, total
from contextlab.scoring.passes import FRESH, Passes
from contextlab.scoring.results import Expansion, Parent, Scored
from contextlab.scoring.template import Frame


class Scorer:
    def __init__(self, lm: LanguageModel, frame: Frame, objective: Objective, width: int) -> None:
        """`width` is the longest span that will be scored, in tokens."""
        self.lm, self.frame, self.objective = lm, frame, objective
        self.grid = Grid(frame, objective.continuations, width)
        if (needed := self.grid.start + self.grid.columns) > lm.context:
            raise InputError(
                f"The text needs {needed:,} tokens, but {lm.name} reads at most {lm.context:,}."
            )
        self.passes = Passes(lm, frame.before, self.grid, objective)

    def score(self, spans: Sequence[Ids], parents: Sequence[Parent] = ()) -> list[Scored]:
        return self.begin(spans, parents).finish(range(len(spans))) if spans else []

    def begin(self, spans: Sequence[Ids], parents: Sequence[Parent] = ()) -> Batch:
        rows = self.grid.lay(spans)
        return Batch(self.passes, spans, rows, self._shared(rows, parents), parents)

    def _shared(self, rows: Rows, parents: Sequence[Parent]) -> Tensor:
        """Sources that borrow each row's longest prefix, short of its last token."""
        if not parents:
            return torch.full_like(rows.ids, FRESH)
        theirs = self.grid.lay([parent.ids for parent in parents])
        same = (rows.ids[:, None] == theirs.ids) & theirs.span
        shared, parent = same.cumprod(2).sum(2).max(1, keepdim=True)
        shared = shared.minimum(rows.span.sum(1, keepdim=True) - 1)
        columns = torch.arange(self.grid.columns)
        return torch.where(columns < shared, parent * self.grid.columns + columns, FRESH)

    def estimate(
        self, spans: Sequence[Ids], parents: Sequence[Parent], sources: Tensor | None = None
    ) -> Tensor:
        """Approximate guides [batch], in low precision and no deeper than the objective reads.

        `sources` [batch, columns] may borrow tokens that come after an edit, as if it had not
        changed them.
        """
        rows = self.grid.lay(spans)
        sources = self._shared(rows, parents) if sources is None else sources
        order = ((sources == FRESH) & (rows.ids != PAD)).sum(1).argsort(stable=True)
        with rough(self.lm.device):
            values = self.passes.run(rows[order], sources[order], parents, stop=True).values
        guides = total(self.objective, values, rows[order].to(self.lm.device))[:, GUIDE]
        return guides.cpu()[order.argsort()].nan_to_num(-torch.inf)

    def expand(self, spans: Sequence[Ids], weights: Sequence[float]) -> list[Expansion]:
        """Score spans in full, with the gradient of -guide + weight * cross-entropy for each."""
        # The backward pass keeps every layer's activations, and the logits.
        costs = torch.tensor([3 * (len(s) + self.grid.columns - self.grid.width) for s in spans])
        pieces = self.passes.in_pieces(costs, lambda at: self._expand(spans[at], weights[at]))
        return [expansion for piece in pieces for expansion in piece]

    @torch.enable_grad()
    def _expand(self, spans: Sequence[Ids], weights: Sequence[float]) -> list[Expansion]:
        lm, width, host = self.lm, self.grid.width, self.grid.lay(spans)
        rows, real = host.to(lm.device), host.ids != PAD
        inputs = lm.embed(rows.ids.clamp(min=0)).requires_grad_()
        packing = self.passes.packing(host, torch.full_like(host.ids, FRESH))
        packing.kept = []
        readings, final = self.passes.read(host, real, inputs[real], packing)
        order = (real.flatten().cumsum(0).view_as(real) - 1).to(lm.device)
        values = readings[order]
        opening = self.passes.opening.expand(len(spans), 1, -1)
        hidden = torch.cat([opening, final[order[:, :width]]], dim=1)
        with torch.set_grad_enabled(any(weights)):
            logits = lm.logits(hidden[:, : max(map(len, spans)) + 1])
            log_probs = logits.log_softmax(-1)
            labels = rows.ids[:, : logits.shape[1] - 1, None].clamp(min=0)
            surprisals = _padded(-log_probs.gather(2, labels)[..., 0], width) * rows.span[:, :width]
            cross_entropies = surprisals.sum(1) / rows.span.sum(1)
        totals = total(self.objective, values, rows)
        loss = cross_entropies @ cross_entropies.new_tensor(weights) - totals[:, GUIDE].sum()
        (gradients,) = torch.autograd.grad(loss, inputs)

        with torch.no_grad():
            values, hidden, log_probs = values.detach(), hidden.detach(), log_probs.detach()
            past = torch.stack(packing.kept)
            normalisers = _padded(logits[..., 0] - log_probs[..., 0], width + 1)
            focus = self.objective.weights(values, rows).cpu()
            scored = as_scored(self.objective, spans, totals, values, surprisals)
            return [
                Expansion(
                    parent=Parent(
                        ids=span,
                        past=past.index_select(2, order[row]),
                        values=values[row],
                        hidden=hidden[row, :width],
                        normalisers=normalisers[row, :width],
                        surprisals=surprisals[row].detach(),
                        mass=log_probs[row, : len(span)].exp().sum(0),
                    ),
                    scored=scored[row],
                    focus=focus[row],
                    log_probs=log_probs[row, : len(span) + 1],
                    gradient=gradients[row, : len(span)].float(),
                )
                for row, span in enumerate(spans)
            ]

    def token_gradients(self, expansion: Expansion, weight: float) -> Tensor:
        """[seq, vocab]: the loss's gradient with respect to one-hot tokens, as inputs and as the
        labels of the cross-entropy. `weight` must be the one that the span was expanded with."""
        as_labels = expansion.log_probs[:-1] * (-weight / len(expansion.gradient))
        return self.lm.along_tokens(expansion.gradient).add_(as_labels)


def _padded(values: Tensor, width: int) -> Tensor:
    return torch.nn.functional.pad(values, (0, width - values.shape[1]))
