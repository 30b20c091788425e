"""How surprised a small language model is by a sentence."""

from collections.abc import Iterable, Sequence

import torch

from ..devices import batches_by_length, run_halving
from ..hub import quiet_libraries
from ..judging.catalog import locate_checkpoint

FLUENCY_MODEL = "distilbert/distilgpt2"
_BATCH_TOKENS = 512  # each token has 50,000 logits


class Fluency:
    def __init__(self, device: torch.device) -> None:
        checkpoint = locate_checkpoint(FLUENCY_MODEL)
        with quiet_libraries():
            from transformers import AutoModelForCausalLM, AutoTokenizer

            self.tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, split_special_tokens=True)
            self.model = AutoModelForCausalLM.from_pretrained(checkpoint.folder, dtype=torch.float32)
        self.model.to(device).eval()
        self._device = device
        self._known: dict[str, float] = {}  # hypotheses come again for every model and control
        self.identity = checkpoint.identity

    def losses(self, texts: Iterable[str]) -> dict[str, float]:
        """The mean loss of each text that is not empty, in nats a token."""
        wanted = dict.fromkeys(filter(None, texts))
        new = [text for text in wanted if text not in self._known]
        window = self.model.config.n_positions
        rows = [[self.tokenizer.bos_token_id, *self.tokenizer.encode(text, verbose=False)][:window] for text in new]
        for batch in batches_by_length([len(row) for row in rows], _BATCH_TOKENS):
            losses = run_halving(self._mean_losses, [rows[index] for index in batch])
            self._known.update(zip((new[index] for index in batch), losses, strict=True))
        return {text: self._known[text] for text in wanted}

    @torch.inference_mode()
    def _mean_losses(self, rows: Sequence[list[int]]) -> list[float]:
        padded = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(row) for row in rows], batch_first=True, padding_value=-1
        )
        inputs, targets = padded[:, :-1].to(self._device), padded[:, 1:].to(self._device)  # (batch, tokens)
        real = targets >= 0
        logits = self.model(input_ids=inputs.clamp(min=0), attention_mask=real.long(), use_cache=False).logits
        losses = torch.nn.functional.cross_entropy(logits[real], targets[real], reduction="none")
        return [float(row.mean()) for row in losses.split(real.sum(1).tolist())]
