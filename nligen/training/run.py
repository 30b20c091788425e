"""One training run, from its files to a model folder."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ..errors import InputError
from ..hub import fetch_checkpoint
from ..io.atomic import write_bytes, write_text
from ..io.source import Source
from ..models.caae import CAAE
from ..models.config import ModelConfig
from ..models.folder import CARD_FILE, ModelFolder
from ..models.generator import Writer
from ..models.precision import train_in_int8
from ..models.tokenizers import Tokenizer
from ..models.weights import backbone_tokenizer, load_model, save_config, save_model
from ..progress import OnProgress
from .batches import Tokenised, tokenise
from .checkpoints import Position
from .corpus import Corpus, labelled_pairs, split
from .loop import Trainer
from .pairs import choose_pairs
from .recipe import Recipe
from .reports import model_card, plot_history
from .run_folder import RunFolder
from .self_training import draft_pairs
from .validation import validate_model
from .verdicts import Verdicts

logger = logging.getLogger(__name__)

# Shares of --max-minutes after which drafting premises, and then judging pairs, stop short to leave time to train.
_DRAFTING_ENDS, _JUDGING_ENDS = 0.5, 0.7
_FEWEST_USEFUL_STEPS = 100
_COUNTS_A_PAIR = 16  # leaves room to scale a starting model's counts down in whole numbers


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    recipe: Recipe
    sources: Sequence[Source]
    dev: Source | None
    init: ModelFolder | None
    device: torch.device
    started: float  # on the monotonic clock
    max_seconds: float
    on_progress: OnProgress

    def train(self) -> Position:
        folder, recipe = self.folder, self.recipe
        initial = self._placed(*load_model(self.init)) if self.init else None
        if not folder.pairs.exists():
            writer = Writer(*initial) if initial else None
            write_text(folder.pairs, self._choose_corpus(writer).to_json())
        corpus = Corpus.from_json(folder.pairs.read_bytes())
        model, tokenizer = initial or self._placed(*self._new_model(corpus))
        rows, dev_rows = (tokenise(part, tokenizer, model.size.max_tokens) for part in corpus)
        if not (rows and dev_rows):
            raise InputError(f"The pairs are longer than model.max_tokens ({model.size.max_tokens}). Raise it.")
        if len(rows) < len(corpus.train):
            logger.info("Left out %d pairs that are too long or cannot be written.", len(corpus.train) - len(rows))
        _fit_trait_prior(model.trait_counts, rows)

        name = recipe.name or folder.path.resolve().name
        config = ModelConfig(name=name, licence=recipe.licence, architecture=model.size, decoding=recipe.decoding)
        trainer = Trainer(model, rows, recipe, folder.checkpoint)
        was_finished = trainer.position.progress == 1 and folder.history.exists()
        if trainer.position.step:
            logger.info("Going on from %s pairs seen.", f"{trainer.position.pairs_seen:,}")
        position = trainer.run(
            self.started,
            self.max_seconds,
            validate=lambda: validate_model(model, tokenizer, corpus.dev, recipe),
            keep=lambda: save_model(folder.path, config, model, tokenizer),
            on_progress=self.on_progress,
        )
        save_config(folder.path, config)  # a rerun may have changed the name, the licence or the decoding
        if not was_finished:  # the card may have been edited since
            write_text(
                folder.path / CARD_FILE, model_card(config, recipe, self.sources, self.init, len(rows), position)
            )
            plot_history(folder.curves, position.history)
            write_text(folder.history, json.dumps(position.history, indent=1))
        if not self.init and position.step < _FEWEST_USEFUL_STEPS:
            logger.warning(
                "%d steps are too few to learn to write. Give more pairs and time, or start from --init caae-open.",
                position.step,
            )
        return position

    def _placed(self, model: CAAE, tokenizer: Tokenizer) -> tuple[CAAE, Tokenizer]:
        if self.recipe.int8 and self.device.type == "cpu":
            train_in_int8(model)
        return model.to(self.device), tokenizer

    def _choose_corpus(self, writer: Writer | None) -> Corpus:
        recipe = self.recipe
        files = [labelled_pairs(source) for source in self.sources if source.has_premises]
        if writer and recipe.self_training:
            sentences = [row.hypothesis for source in self.sources if not source.has_premises for row in source]
            deadline = self.started + _DRAFTING_ENDS * self.max_seconds
            drafts = self.folder.drafts
            files.append(
                draft_pairs(sentences, writer, recipe, recipe.self_training, drafts, self.on_progress, deadline)
            )
        judge = recipe.pairs.judge
        verdicts = Verdicts(judge, self.device, self.folder.verdicts, recipe.int8) if judge else None
        deadline = self.started + _JUDGING_ENDS * self.max_seconds
        chosen = choose_pairs(files, recipe.pairs, verdicts, self.on_progress, deadline)
        corpus = split(chosen, self.dev, recipe)
        logger.info("The recipe's `pairs` settings chose %d pairs from %d.", len(chosen), sum(map(len, files)))
        return corpus

    def _new_model(self, corpus: Corpus) -> tuple[CAAE, Tokenizer]:
        size = self.recipe.model
        torch.manual_seed(self.recipe.seed)
        if size.backbone != "lstm":
            # Adapters fit one checkpoint: pin a folder by its whole path, and a hub model by its commit.
            found = fetch_checkpoint(size.backbone, size.backbone_revision)
            is_folder = Path(size.backbone).expanduser().is_dir()
            size = size.model_copy(
                update={"backbone": str(found.resolve())} if is_folder else {"backbone_revision": found.name}
            )
            return CAAE(size), backbone_tokenizer(size)
        tokenizer = self._own_tokenizer(corpus)
        return CAAE(size.model_copy(update={"vocabulary_size": tokenizer.size})), tokenizer

    def _own_tokenizer(self, corpus: Corpus) -> Tokenizer:
        path, wanted = self.folder.tokenizer, self.recipe.model.vocabulary_size
        if not path.exists():
            try:
                tokenizer = Tokenizer.train(sorted({text for example in corpus.train for text in example[:2]}), wanted)
            except RuntimeError as error:
                raise InputError(
                    f"{wanted} pieces cannot hold this text's characters. Raise model.vocabulary_size."
                ) from error
            if tokenizer.size < wanted:
                logger.info("The vocabulary shrank from %d to %d pieces to fit the text.", wanted, tokenizer.size)
            write_bytes(path, tokenizer.model)
        return Tokenizer(path.read_bytes())


def _fit_trait_prior(counts: torch.Tensor, rows: Sequence[Tokenised]) -> None:
    """Count the rows' traits. A starting model's counts keep a fifth of the weight, so none of its styles is lost."""
    if earlier := int(counts.sum()):
        counts.copy_((counts * (_COUNTS_A_PAIR * len(rows) / 4 / earlier)).ceil())
    places = torch.tensor([(row.label, *row.traits) for row in rows], device=counts.device).unbind(1)
    counts.index_put_(places, counts.new_full((len(rows),), _COUNTS_A_PAIR), accumulate=True)
