"""Run a stock Hugging Face model on just the tokens that changed.

The tokens to compute, from any number of texts, go through the dense layers as one row with no
padding. Only attention needs to know which text each belongs to: it looks up every text's keys and
values by slot, among those kept from earlier passes and those just computed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from contextlab.models.language import LanguageModel, Site

_NAME = "contextlab_packed"


@dataclass
class Packing:
    """Who attends to whom in one pass over `tokens` new tokens of `batch` texts."""

    past: Tensor | None
    """[layers, 2, slots, kv_heads, d_head]: keys and values from earlier passes."""
    slots: Tensor
    """[batch, keys]: each text's slots. The new tokens' slots follow the past ones."""
    queries: Tensor
    """[batch, queries]: each text's new tokens, padded with any of them."""
    unpad: Tensor
    """[tokens]: where each new token lies in the flattened `queries`."""
    distance: Tensor
    """[batch, queries, keys]: how many positions back each key is; negative if it is hidden."""
    kept: list[Tensor] | None = None
    """When a list, each layer appends its new keys and values [2, tokens, kv_heads, d_head]."""
    layer: int = 0
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, groups: int, dtype: torch.dtype) -> Tensor:
        if window not in self._masks:
            hidden = self.distance < 0
            if window:
                hidden |= self.distance >= window
            mask = torch.zeros_like(hidden, dtype=dtype).masked_fill(hidden, -torch.inf)
            self._masks[window] = mask.repeat(1, groups, 1)[:, None]
        return self._masks[window]

    def gather(self, key: Tensor, value: Tensor) -> Iterator[Tensor]:
        """The next layer's [1, kv_heads, tokens, d_head] -> [batch, kv_heads, keys, d_head]."""
        fresh = [states[0].transpose(0, 1) for states in (key, value.to(key.dtype))]
        if self.kept is not None:
            self.kept.append(torch.stack(fresh).detach())
        for kind, states in enumerate(fresh):
            if self.past is not None:
                states = torch.cat([self.past[self.layer, kind].to(states.dtype), states])
            picked = states.index_select(0, self.slots.flatten())
            yield picked.unflatten(0, self.slots.shape).transpose(1, 2)
        self.layer += 1


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packing: Packing,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    heads, kv_heads = query.shape[1], key.shape[1]
    batch, length = packing.queries.shape
    keys, values = packing.gather(key, value)
    queries = query[0].transpose(0, 1).index_select(0, packing.queries.flatten())
    # Heads that share keys are stacked along the query axis, so that keys are never repeated.
    queries = queries.unflatten(0, (batch, length)).transpose(1, 2)
    queries = queries.reshape(batch, kv_heads, -1, queries.shape[-1])
    mask = packing.mask(sliding_window, heads // kv_heads, query.dtype)
    if softcap:
        scores = torch.tanh(queries @ keys.mT * (scaling / softcap)) * softcap + mask
        mixed = scores.softmax(-1, dtype=torch.float32).to(values.dtype) @ values
    else:
        attention = torch.nn.functional.scaled_dot_product_attention
        mixed = attention(queries, keys, values, mask, scale=scaling)
    mixed = mixed.reshape(batch, heads, length, -1).transpose(1, 2).flatten(0, 1)
    return mixed.index_select(0, packing.unpad)[None], None


AttentionInterface.register(_NAME, _attend)


@contextmanager
def _packed_attention(lm: LanguageModel) -> Iterator[None]:
    with lm.lock:
        stock = lm.config._attn_implementation
        lm.config._attn_implementation = _NAME
        try:
            yield
        finally:
            lm.config._attn_implementation = stock


def run_packed(
    lm: LanguageModel,
    embeddings: Tensor,
    positions: Tensor,
    packing: Packing,
    site: Site | None = None,
    stop: bool = False,
) -> tuple[Tensor, Tensor]:
    """embeddings [tokens, d_model] -> the activations at the site, and those where the pass ended.

    The pass ends at the site if `stop` is set, and otherwise at the final hidden state.
    """
    with _packed_attention(lm), lm.reading(site, stop) as seen:
        output = lm.trunk(
            inputs_embeds=embeddings[None],
            position_ids=positions[None],
            # A 4D mask is passed on unread, which spares the model from building its own.
            attention_mask=embeddings.new_zeros(1, 1, 1, 1),
            use_cache=False,
            packing=packing,
        )
        seen.append(output.last_hidden_state)
    return seen[0][0], seen[-1][0]


def run_prefix(
    lm: LanguageModel, ids: tuple[int, ...], deepest: Site | None = None
) -> tuple[Tensor, Tensor]:
    """One text's keys and values, shaped as `Packing.past`, and its last states [seq, d_model]."""
    order = torch.arange(len(ids), device=lm.device)
    kept: list[Tensor] = []
    packing = Packing(None, order[None], order[None], order, (order[:, None] - order)[None], kept)
    with torch.no_grad():
        embeddings = lm.embed(torch.tensor(ids, device=lm.device))
        _, final = run_packed(lm, embeddings, order, packing, deepest, stop=bool(deepest))
    return torch.stack(kept), final
