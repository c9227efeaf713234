"""Build an SAE's index by running its model over a corpus."""

from collections.abc import Sequence

import torch
from torch import Tensor

from contextlab.models.language import LanguageModel
from contextlab.models.sae import Sae
from contextlab.progress import Report, silent
from contextlab.tasks.index import AFTER_PEAK, BEFORE_PEAK, EXAMPLES, Index

_PASSAGES_AT_ONCE = 16
_ACTIVATIONS_AT_ONCE = 50_000_000


def _activations(lm: LanguageModel, sae: Sae, passages: Sequence[str]) -> Tensor:
    """[batch, seq, d_sae], without BOS, and zero past each passage's end."""
    rows = [torch.tensor((lm.vocabulary.bos, *ids)) for ids in lm.vocabulary.encode_all(passages)]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(lm.device)
    hidden = lm.activations(ids.clamp(min=0), sae.site)[:, 1:]
    return sae.encode(hidden).masked_fill_(ids[:, 1:, None] < 0, 0)


def _peaks(activations: Tensor, first: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each passage's peak for each latent: its value [d_sae, batch], its place [..., 2], and the
    activations around it [..., window]."""
    values, at = activations.max(1)
    padded = torch.nn.functional.pad(activations, (0, 0, BEFORE_PEAK, AFTER_PEAK))
    around = at[:, None] + torch.arange(BEFORE_PEAK + 1 + AFTER_PEAK, device=at.device)[:, None]
    rows = torch.arange(first, first + len(at), device=at.device)[:, None].expand_as(at)
    places = torch.stack([rows.T, at.T], dim=-1)
    return values.T, places.int(), padded.gather(1, around).permute(2, 0, 1).half()


@torch.no_grad()
def build_index(
    lm: LanguageModel, sae: Sae, passages: Sequence[str], report: Report = silent
) -> Index:
    pieces = [lm.vocabulary.pieces(passage) for passage in passages]
    size = _ACTIVATIONS_AT_ONCE // (sae.size * max(map(len, pieces)))
    size = min(max(size, 1), _PASSAGES_AT_ONCE)
    active = torch.zeros(sae.size, device=lm.device)
    top: Sequence[Tensor] = ()
    latents = torch.arange(sae.size, device=lm.device)[:, None]
    for first in range(0, len(passages), size):
        activations = _activations(lm, sae, passages[first : first + size])
        active += (activations > 0).sum((0, 1))
        fresh = _peaks(activations, first)
        top = [torch.cat(pair, dim=1) for pair in zip(top, fresh, strict=True)] if top else fresh
        kept = top[0].topk(min(EXAMPLES, top[0].shape[1])).indices
        top = [part[latents, kept] for part in top]
        report("Indexing", min((first + size) / len(passages), 1.0))
    values, places, heat = (part.cpu().numpy() for part in top)
    density = (active / sum(map(len, pieces))).cpu().numpy()
    return Index(pieces, values[:, 0].copy(), density, places, heat)
