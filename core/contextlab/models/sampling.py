"""Drawing tokens and continuing texts, each caller with its own random generator."""

from collections.abc import Callable

import torch
from torch import Tensor

from contextlab.models.language import LanguageModel


def draw(logits: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """[rows, vocab] -> [rows, count] tokens, with replacement.

    Inverting the cumulative distribution needs one random number per draw, where
    `torch.multinomial` spends one per vocabulary entry.
    """
    cumulative = logits.float().softmax(-1).cumsum(-1)
    uniform = 1 - torch.rand(len(logits), count, generator=generator).to(logits.device)
    return torch.searchsorted(cumulative, uniform * cumulative[:, -1:])


@torch.no_grad()
def continue_tokens(
    lm: LanguageModel, ids: Tensor, count: int, choose: Callable[[Tensor], Tensor], copies: int = 1
) -> Tensor:
    """ids [batch, seq] -> [batch * copies, count] more. Each prompt is read only once.

    `choose` maps logits [rows, vocab] to tokens [rows].
    """
    fresh, cache, chosen = ids.to(lm.device), None, []
    for _ in range(count):
        with lm.lock:
            output = lm.trunk(input_ids=fresh, past_key_values=cache, use_cache=True)
        logits = lm.logits(output.last_hidden_state[:, -1])
        if cache is None:
            cache = output.past_key_values
            cache.batch_repeat_interleave(copies)
            logits = logits.repeat_interleave(copies, dim=0)
        fresh = choose(logits)[:, None]
        chosen.append(fresh)
    return torch.cat(chosen, dim=1).cpu()
