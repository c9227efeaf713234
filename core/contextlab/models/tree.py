"""Run many texts that begin alike, computing each distinct prefix once.

The texts become a tree of tokens, which goes through the model as one row in which a token sees
only its ancestors. Options share their question, and questions share their few-shot prefix.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from itertools import chain, takewhile

import torch
from torch import Tensor

from contextlab.models.language import LanguageModel, Site
from contextlab.models.packing import Packing, run_packed, run_prefix
from contextlab.models.vocabulary import Ids

Steering = Mapping[int, Tensor]
"""A vector [d_model] to add to each of some blocks' outputs, at the tokens that are read."""
UNSTEERED: Steering = {}

_ROOT = -1
# Attention within a piece is dense, so pieces stay small.
_TOKENS_PER_PIECE = {"cpu": 320, "cuda": 4096}
_PIECES_PER_GENERATION = 3


class _Tree:
    def __init__(
        self, lm: LanguageModel, trunk: Ids, steering: Steering, deepest: Site | None
    ) -> None:
        self.lm, self.start, self.steering = lm, len(trunk), steering
        self.past = run_prefix(lm, trunk, deepest)[0] if trunk else None
        self.parents = torch.zeros(0, dtype=torch.long)
        self.positions = torch.arange(len(trunk))

    def _layout(self, parents: Sequence[int]) -> Packing:
        old, count = len(self.parents), len(parents)
        self.parents = torch.cat([self.parents, torch.tensor(parents)])
        # The extra column takes the writes of tokens that have reached the root.
        sees = torch.zeros(count, self.start + old + count + 1, dtype=torch.bool)
        sees[:, : self.start] = True
        new, at = torch.arange(count), torch.arange(old, old + count)
        while bool((live := at != _ROOT).any()):
            sees[new, torch.where(live, self.start + at, -1)] = True
            at = torch.where(live, self.parents[at], _ROOT)
        positions = sees[:, :-1].sum(1) - 1
        self.positions = torch.cat([self.positions, positions])
        distance = torch.where(sees[:, :-1], positions[:, None] - self.positions, -1)
        parts = (torch.arange(len(self.positions))[None], new[None], new, distance[None])
        slots, queries, unpad, distance = (part.to(self.lm.device) for part in parts)
        return Packing(self.past, slots, queries, unpad, distance)

    def grow(
        self,
        tokens: Sequence[int],
        parents: Sequence[int],
        read: Sequence[int],
        sites: Sequence[Site] = (),
        keep: bool = False,
    ) -> Tensor:
        """Add tokens, and return [sites, read, d] for some of them. With no site, final states."""
        lm, packing = self.lm, self._layout(parents)
        packing.kept = [] if keep else None
        picked = torch.tensor(read, device=lm.device)
        embeddings = lm.embed(torch.tensor(tokens, device=lm.device))
        positions = self.positions[-len(tokens) :].to(lm.device)
        with ExitStack() as hooks:
            hooks.enter_context(lm.steered(self.steering, picked.unique()))
            seen = [hooks.enter_context(lm.reading(site)) for site in sites[:-1]]
            site = sites[-1] if sites else None
            last = run_packed(lm, embeddings, positions, packing, site, stop=bool(sites))[1]
        if packing.kept:
            kept = torch.stack(packing.kept)
            self.past = kept if self.past is None else torch.cat([self.past, kept], dim=2)
        found = [*(one[0][0, picked] for one in seen), last[picked]]
        width = max(one.shape[1] for one in found)
        return torch.stack(
            [torch.nn.functional.pad(one, (0, width - one.shape[1])) for one in found]
        )


class _Piece:
    """The tokens of some texts, with no prefix twice."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}
        self.read: list[list[int]] = []

    def add(self, text: Ids, count: int) -> None:
        at = _ROOT
        path = [at := self.nodes.setdefault((at, token), len(self.nodes)) for token in text]
        self.read.append(path[-count:])

    def grow(self, tree: _Tree, sites: Sequence[Site] = (), keep: bool = False) -> Tensor:
        parents, tokens = zip(*self.nodes, strict=True)
        return tree.grow(tokens, parents, list(chain(*self.read)), sites, keep)


def _common(first: Ids, last: Ids) -> Ids:
    return tuple(a for a, _ in takewhile(lambda p: p[0] == p[1], zip(first, last, strict=False)))


def _pieces(
    lm: LanguageModel,
    texts: Sequence[Ids],
    counts: Sequence[int],
    steering: Steering,
    size: int,
    deepest: Site | None = None,
) -> Iterator[tuple[_Tree, _Piece]]:
    unread = [text[:-count] for text, count in zip(texts, counts, strict=True)]
    # In training, the shared prefix needs gradients too.
    trunk = () if torch.is_grad_enabled() else _common(min(unread), max(unread))
    tree, piece = _Tree(lm, trunk, steering, deepest), _Piece()
    for text, count in zip(texts, counts, strict=True):
        if len(piece.nodes) >= size * _TOKENS_PER_PIECE[lm.device.type]:
            yield copy(tree), piece
            piece = _Piece()
        piece.add(text[len(trunk) :], count)
    yield tree, piece


def last_states(
    lm: LanguageModel,
    texts: Sequence[Ids],
    sites: Sequence[Site] = (),
    counts: Sequence[int] = (),
    checkpoint: Callable[[], None] = lambda: None,
) -> Tensor:
    """[sites, tokens, d] at each text's last token, or its last `counts`, in order.

    Sites are in the model's order, and the pass ends at the last. With none, the final state.
    Narrower sites are padded with zeros.
    """
    states = []
    for tree, piece in _pieces(lm, texts, counts or [1] * len(texts), {}, 1, *sites[-1:]):
        checkpoint()
        states.append(piece.grow(tree, sites))
    return torch.cat(states, dim=1).float()


def likelihoods(
    lm: LanguageModel, pairs: Sequence[tuple[Ids, Ids]], steering: Steering = UNSTEERED
) -> Tensor:
    """[pairs]: the log-probability of each reply, straight after its prompt."""
    texts = [prompt + reply[:-1] for prompt, reply in pairs]
    replies, totals = iter(reply for _, reply in pairs), list[Tensor]()
    counts = [len(reply) for _, reply in pairs]
    for tree, piece in _pieces(lm, texts, counts, steering, 1 + 3 * torch.is_grad_enabled()):
        parents, tokens = zip(*piece.nodes, strict=True)
        read, which = torch.tensor(list(chain(*piece.read))).unique(return_inverse=True)
        log_probs = lm.logits(tree.grow(tokens, parents, read.tolist())[0]).log_softmax(-1)
        labels = [token for _ in piece.read for token in next(replies)]
        picked = log_probs[which, labels].split([len(one) for one in piece.read])
        totals.append(torch.nn.utils.rnn.pad_sequence(list(picked)).sum(0))
    return torch.cat(totals)


@torch.no_grad()
def greedy(
    lm: LanguageModel,
    prompts: Sequence[Ids],
    tokens: int,
    steering: Steering = UNSTEERED,
    enough: Callable[[str], bool] = lambda text: False,
) -> list[str]:
    """Each prompt's likeliest continuation, up to a control token, so many tokens or `enough`."""
    vocabulary, texts = lm.vocabulary, list[str]()
    for tree, piece in _pieces(lm, prompts, [1] * len(prompts), steering, _PIECES_PER_GENERATION):
        states = piece.grow(tree, keep=True)
        replies: list[list[int]] = [[] for _ in piece.read]
        going = [(reply, at) for reply, (at,) in zip(replies, piece.read, strict=True)]
        for left in range(tokens, 0, -1):
            chosen = zip(going, lm.logits(states[0]).argmax(-1).tolist(), strict=True)
            going = []
            for (reply, at), token in chosen:
                if token not in vocabulary.special:
                    reply.append(token)
                    going += [] if enough(vocabulary.decode(reply)) else [(reply, at)]
            if not going or left == 1:
                break
            first, order = len(tree.parents), range(len(going))
            fresh = [reply[-1] for reply, _ in going]
            states = tree.grow(fresh, [at for _, at in going], order, keep=True)
            going = [(reply, first + number) for number, (reply, _) in enumerate(going)]
        texts += vocabulary.decode_all(replies)
    return texts
