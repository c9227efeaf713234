"""Text to token ids and back, with the tokenizers' quirks kept in one place."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

Ids = tuple[int, ...]

_WORD = re.compile(r" [A-Za-z]{2,}")
_UNUSED = re.compile(r"<unused\d+>")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]")


class Vocabulary:
    def __init__(self, tokenizer: Any, rows: int) -> None:
        """`rows` is the embedding matrix's height, which may be padded beyond the last token."""
        self.tokenizer, self.rows = tokenizer, rows
        # The Rust tokenizer keeps no per-call settings, so threads can share it.
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_padding()
        self._backend.no_truncation()
        bos = tokenizer.bos_token_id
        self.bos: int = tokenizer.eos_token_id if bos is None else bos
        self.expects_bos: bool = self._backend.encode("a").ids[0] == self.bos
        self.special: frozenset[int] = frozenset(
            index for index, token in tokenizer.added_tokens_decoder.items() if token.special
        ) | frozenset(tokenizer.all_special_ids)

    def encode(self, text: str) -> Ids:
        return tuple(self._backend.encode(text, add_special_tokens=False).ids)

    def prompts(self, texts: Sequence[str]) -> list[Ids]:
        """Whole prompts as written, after one BOS if the model expects it or they are empty."""
        return [
            (self.bos, *ids) if not ids or (self.expects_bos and ids[0] != self.bos) else ids
            for ids in self.encode_all(texts)
        ]

    def continuation(self, text: str) -> Ids:
        """Encode text that follows other text. SentencePiece would add a space at its start."""
        for anchor in ("a", "\n"):
            head, whole = self.encode(anchor), self.encode(anchor + text)
            if whole[: len(head)] == head:
                return whole[len(head) :]
        return self.encode(text)

    def encode_all(self, texts: Sequence[str]) -> list[Ids]:
        encoded = self._backend.encode_batch_fast(list(texts), add_special_tokens=False)
        return [tuple(encoding.ids) for encoding in encoded]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._backend.decode(list(ids), skip_special_tokens=False))

    def decode_all(self, rows: Sequence[Sequence[int]]) -> list[str]:
        return list(self._backend.decode_batch(list(rows), skip_special_tokens=False))

    def pieces(self, text: str) -> list[str]:
        """One string per token, joining to the text. A token that ends inside a character is
        empty, and the token that completes the character holds all of it."""
        offsets = self._backend.encode(text, add_special_tokens=False).offsets
        # GPT-2 trims spaces from its offsets, so only where a token ends can be trusted.
        ends = [end for _, end in offsets]
        for index, (start, _) in enumerate(offsets[1:]):
            ends[index] = min(ends[index], start)
        ends[-1:] = [len(text)] if ends else []
        return [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def strings(self) -> list[str]:
        """Each row's text as it reads in mid-sentence, leading space included."""
        anchor = self.encode("a")
        skip = len(self.decode(anchor))
        known = min(self.rows, self._backend.get_vocab_size())
        texts = self.decode_all([(*anchor, index) for index in range(known)])
        return [text[skip:] for text in texts] + [""] * (self.rows - known)

    @cached_property
    def words(self) -> list[int]:
        """The tokens that are a space and then letters."""
        return [token for token, text in enumerate(self.strings) if _WORD.fullmatch(text)]

    @cached_property
    def writable(self) -> Tensor:
        """[vocab] bool: tokens that a search may propose. Not padding, control or broken bytes."""
        return torch.tensor(
            [
                bool(text)
                and index not in self.special
                and not _UNPRINTABLE.search(text)
                and not _UNUSED.fullmatch(text)
                for index, text in enumerate(self.strings)
            ]
        )
