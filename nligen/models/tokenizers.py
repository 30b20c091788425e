"""Text to token ids and back, without losing a character. Runs of white space become one space."""

import io
import itertools
import unicodedata
from collections.abc import Iterable
from functools import cached_property

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from ..text import content_stems
from .layers import END, PAD

# They look like acronyms, which T5 copies well. Rare single characters it drops.
_STAND_INS = [f"Q{letter}" for letter in "XZJKVWYBCDFGHLMNPRST"]
# SentencePiece writes spaces as this block, so a real one travels as a code point that Unicode keeps for such use.
_SPACE_MARK, _SPACE_MARK_ALIAS = "\u2581", "\ufdd0"


def _squeeze(text: str) -> str:
    return " ".join(text.split())


class Tokenizer:
    """A cased SentencePiece model with byte fallback and no normalisation."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._pieces = SentencePieceProcessor(model_proto=model)
        self.size: int = self._pieces.vocab_size()
        self.unknown: int = self._pieces.unk_id()
        self.full_stop: int = self._pieces.piece_to_id(".")

    @classmethod
    def train(cls, sentences: Iterable[str], size: int) -> "Tokenizer":
        """The vocabulary is smaller than `size` where the text cannot fill it."""
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=map(_squeeze, sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            split_digits=True,
            pad_id=PAD,
            eos_id=END,
            unk_id=2,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @cached_property
    def word_edges(self) -> list[tuple[bool, bool]]:
        """For each piece: whether it joins the word before it, and whether it ends in a letter."""
        return [(piece[0].isalnum(), piece[-1].isalpha()) for piece in self._pieces.id_to_piece(list(range(self.size)))]

    @cached_property
    def starts_content_word(self) -> list[bool]:
        """For each piece. One of under three letters starts too many words to stand for any."""
        pieces = self._pieces.id_to_piece(list(range(self.size)))
        return [piece[0] == _SPACE_MARK and len(piece) > 3 and bool(content_stems(piece[1:])) for piece in pieces]

    def encode(self, text: str, hypothesis: str) -> list[int]:
        """The ids of a hypothesis, or of a premise for it, ending in END."""
        return [*self._pieces.encode(_squeeze(text).replace(_SPACE_MARK, _SPACE_MARK_ALIAS)), END]

    def decode(self, ids: list[int], hypothesis: str) -> str:
        text = _squeeze(self._pieces.decode(ids))
        return text.replace(_SPACE_MARK_ALIAS, _SPACE_MARK) if _SPACE_MARK in hypothesis else text

    def loses_characters(self, premise: str, hypothesis: str) -> bool:
        """Whether the premise lacks a character of the hypothesis that the model could only copy, byte by byte."""
        # Punctuation (P) and spaces (Z) may go: a curly quote carries no fact.
        lost = (one for one in set(hypothesis) - set(premise) if unicodedata.category(one)[0] not in "PZ")
        return any(not one.isascii() and self._pieces.piece_to_id(one) == self.unknown for one in lost)


class StandInTokenizer(Tokenizer):
    """T5's vocabulary has no `{`, `<` or `東`, and turns `²` into `2`.

    Each run of such characters in a hypothesis travels through the model as a stand-in that the model can copy.
    """

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        self._lacking: dict[str, bool] = {" ": False}
        self._spare = [stand_in for stand_in in _STAND_INS if not any(map(self._lacks, stand_in))]

    def encode(self, text: str, hypothesis: str) -> list[int]:
        stand_ins = self._stand_ins(hypothesis)
        return super().encode("".join(stand_ins.get(run, run) for _, run in self._runs(text)), hypothesis)

    def decode(self, ids: list[int], hypothesis: str) -> str:
        text = super().decode(ids, hypothesis)
        for run, stand_in in self._stand_ins(hypothesis).items():
            text = text.replace(stand_in, run)
        return text

    def loses_characters(self, premise: str, hypothesis: str) -> bool:
        # The model cannot read what a stand-in hides, so leaving one out is never a choice of meaning.
        return any(run not in premise for run in self._stand_ins(hypothesis))

    def _stand_ins(self, hypothesis: str) -> dict[str, str]:
        lacking = dict.fromkeys(run for lacks, run in self._runs(hypothesis) if lacks)
        return dict(zip(lacking, (spare for spare in self._spare if spare not in hypothesis), strict=False))

    def _runs(self, text: str) -> list[tuple[bool, str]]:
        return [(lacks, "".join(run)) for lacks, run in itertools.groupby(_squeeze(text), self._lacks)]

    def _lacks(self, character: str) -> bool:
        if character not in self._lacking:
            self._lacking[character] = self._pieces.decode(self._pieces.encode(character)) != character
        return self._lacking[character]
