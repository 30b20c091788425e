"""Writing a batch of premises, token by token. All randomness is handed in, so a row never depends on its batch."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..labels import ENTAILMENT, LABELS
from .backbone import DecoderState, Query, select_rows
from .caae import CAAE, Condition
from .config import Decoding
from .layers import END, PAD, matches
from .replay import repeat
from .tokenizers import Tokenizer
from .traits import FIRST_RICH_LENGTH, RICH_RATIO

_FORBIDDEN = -1e9
_INNER_STOPS_UNTIL = 0.7  # of the hypothesis's length: an earlier full stop belongs to a number or a short form
_STEPS_BETWEEN_SYNCS = 16  # finding the finished rows makes an accelerator wait for the host


class Draws(NamedTuple):
    """One row for each premise to write."""

    hypothesis: Tensor  # (B,) its row among the hypotheses
    condition: Condition
    noise: Tensor  # (B, noise size): epsilon of equation 8
    uniforms: Tensor  # (B, steps) in [0, 1): one for each token
    limits: Tensor  # (B,) the most tokens to write


class Written(NamedTuple):
    tokens: Tensor  # (B, steps); a row without END within its limit is unfinished
    confidence: Tensor  # (B,) guidance's probability of the row's label, at its END; 1 without guidance


class Pieces(NamedTuple):
    """What decoding knows of each token, (vocabulary,) each."""

    forbidden: Tensor
    joins_word: Tensor
    ends_in_letter: Tensor
    starts_content_word: Tensor
    full_stop: int = END

    @classmethod
    def of(cls, tokenizer: Tokenizer, vocabulary: int, device: torch.device) -> "Pieces":
        forbidden = torch.zeros(vocabulary, device=device)
        forbidden[[PAD, tokenizer.unknown]] = forbidden[tokenizer.size :] = _FORBIDDEN  # the last are T5's sentinels
        pieces = zip(tokenizer.word_edges, tokenizer.starts_content_word, strict=True)
        facts = [(*edges, is_content) for edges, is_content in pieces]
        facts += [(False, False, False)] * (vocabulary - tokenizer.size)
        joins_word, ends_in_letter, starts_content_word = torch.tensor(facts, device=device).unbind(1)
        return cls(forbidden, joins_word, ends_in_letter, starts_content_word, tokenizer.full_stop)


class Decoder:
    """The unfinished rows of a batch. `state` holds the model's tensors for them, and this class's own."""

    def __init__(self, model: CAAE, hypotheses: Tensor, draws: Draws, settings: Decoding, pieces: Pieces) -> None:
        self.model, self.settings, self.pieces, self.device = model, settings, pieces, hypotheses.device
        rows, self.steps = draws.uniforms.shape
        views = len(LABELS) if settings.guidance else 1
        self.rule_out = 0.0 if settings.redraws else settings.rule_out  # it spoils the confidence that redraws go by
        self.position = torch.zeros(1, dtype=torch.long, device=self.device)
        device, entails = self.device, draws.condition.labels[:, None] == LABELS.index(ENTAILMENT)
        self.state = (
            _start(model, hypotheses, draws, views)
            | {
                "row": torch.arange(rows, device=device),
                "hypothesis": functional.pad(hypotheses, (0, 1))[draws.hypothesis],  # ends in PAD
                "uniforms": draws.uniforms.clone(),
                "rich": draws.condition.traits[:, :1] >= FIRST_RICH_LENGTH,
                "guidance": settings.guidance * torch.where(entails, settings.entailment_guidance_share, 1.0),
                "limit": draws.limits.clone(),
                "written": torch.full((rows, self.steps + 1), PAD, device=device),  # column 0 is the first input
                "verbatim": torch.ones(rows, 1, dtype=torch.bool, device=device),  # a copy of the hypothesis so far
                "evidence": torch.zeros(rows, views, 1, device=device),  # log p(each view's label | premise so far)
                "ruled_out": torch.zeros(rows, views, 1, dtype=torch.bool, device=device),
                "confidence": torch.zeros(rows, 1, device=device),  # 0 until the row's first END
            }
        )

    def finish(self, meanwhile: Callable[[], None] = lambda: None) -> Written:
        """`meanwhile` is work for the host, to do while it would wait for the device. It is called many times."""
        result = Written(self.state["written"][:, 1:].clone(), self.state["confidence"][:, 0].clone())
        stride = 1 if self.device.type == "cpu" else _STEPS_BETWEEN_SYNCS
        for start in range(0, self.steps, stride):
            stop = min(start + stride, self.steps)
            self.model.backbone.make_room(self.state, stop)
            repeat(self.step, stop - start, self.device, meanwhile)
            written = self.state["written"]
            ended = (written[:, start + 1 : stop + 1] == END).any(1) | (self.state["limit"] <= stop)
            if ended.any():
                rows = self.state["row"][ended]
                result.tokens[rows], result.confidence[rows] = written[ended, 1:], self.state["confidence"][ended, 0]
                if ended.all():
                    break
                self._drop(ended)
        return result

    def step(self) -> None:
        state, settings = self.state, self.settings
        previous = state["written"].index_select(1, self.position)
        wanted = min(settings.top_k, len(self.pieces.forbidden))
        # Only a CPU skips the views that are ruled out: a recorded step cannot change its shapes.
        in_play = ~state["ruled_out"][..., 0] if self.rule_out and self.device.type == "cpu" else None
        query = Query(previous, self.position, self.pieces.forbidden, wanted, in_play)
        candidates, log_probs = self.model.step(query, state)
        in_step = state["hypothesis"].index_select(1, self.position.clamp(max=state["hypothesis"].size(1) - 1))
        copies = state["verbatim"] & (candidates == in_step)  # (B, K)

        scores = self._penalised(log_probs[:, 0] + self.pieces.forbidden[candidates], candidates, previous, copies)
        scores = scores.masked_fill((scores - scores.amax(1, keepdim=True)).exp() < settings.min_p, -torch.inf)
        # Label guidance: log p(label | premise so far, token) by Bayes' rule, (B, V, K). With one view it is 0.
        joint = settings.guidance_memory * state["evidence"] + log_probs
        posterior = joint.masked_fill_(state["ruled_out"], _FORBIDDEN).log_softmax(1)
        uniforms = state["uniforms"].index_select(1, self.position)
        picks = _pick(scores + state["guidance"] * posterior[:, 0], settings.temperature, uniforms)

        state["evidence"].copy_(posterior.gather(2, picks[:, None].expand_as(state["evidence"])))
        if self.rule_out:
            state["ruled_out"].logical_or_((state["evidence"] - state["evidence"][:, :1]).exp() < self.rule_out)
        state["verbatim"].copy_(copies.gather(1, picks))
        tokens = candidates.gather(1, picks)
        state["confidence"].add_(state["evidence"][:, 0].exp() * ((tokens == END) & (state["confidence"] == 0)))
        state["written"].index_copy_(1, self.position.add_(1), tokens)

    def _penalised(self, scores: Tensor, candidates: Tensor, previous: Tensor, copies: Tensor) -> Tensor:
        settings, pieces, hypothesis = self.settings, self.pieces, self.state["hypothesis"]
        if settings.whole_words or settings.repeat_penalty:
            in_source = _times_following(candidates, previous, hypothesis)
            if settings.whole_words:
                in_word = pieces.ends_in_letter[previous]
                scores = _keep_words_whole(scores, pieces.joins_word[candidates], in_word, in_source > 0)
            if settings.repeat_penalty:
                repeats = _times_following(candidates, previous, self.state["written"]) >= in_source.clamp(min=1)
                scores = scores - settings.repeat_penalty * repeats
        if settings.min_end_p:
            # An ending adds nothing that could spoil the label, so guidance would take it even after "with a".
            is_end = (candidates == END) | (candidates == pieces.full_stop)
            is_early = (scores.exp() * is_end).sum(1, keepdim=True) < settings.min_end_p
            scores = scores + _FORBIDDEN * (is_end & is_early)
        if settings.echo_penalty:
            is_spent = _times_in(candidates, self.state["written"]) >= _times_in(candidates, hypothesis).clamp(min=1)
            scores = scores - settings.echo_penalty * (is_spent & pieces.starts_content_word[candidates])
        length_ratio = (self.position + 1) / (hypothesis != PAD).sum(1, keepdim=True)
        if settings.copy_penalty:
            scores = scores - settings.copy_penalty * copies * length_ratio
        if settings.short_rich_penalty:
            ends = (candidates == END) | ((candidates == pieces.full_stop) & (length_ratio > _INNER_STOPS_UNTIL))
            scores = scores - settings.short_rich_penalty * (ends & self.state["rich"] & (length_ratio < RICH_RATIO))
        return scores

    def _drop(self, ended: Tensor) -> None:
        """Move the last rows into the places of the ended ones, so that the rest of the state is not copied."""
        left = len(ended) - int(ended.sum())
        holes, movers = ended[:left].nonzero()[:, 0], (~ended[left:]).nonzero()[:, 0] + left
        for name, tensor in self.state.items():
            self.state[name] = tensor.index_copy_(0, holes, tensor.index_select(0, movers))[:left]


def _start(model: CAAE, hypotheses: Tensor, draws: Draws, views: int) -> DecoderState:
    """Each draw's first view is under its own label, and the others are under the other two."""
    read = model.backbone.read(hypotheses)
    encoded = model.encode(read)
    view = torch.arange(len(draws.hypothesis) * views, device=hypotheses.device)
    draw, shift = view // views, view % views
    condition = draws.condition.rows(draw).shifted(shift)
    z = model.prior(encoded.rows(draws.hypothesis[draw]), condition, draws.noise[draw])
    return model.start(select_rows(model.backbone.remember(read, encoded), draws.hypothesis), z, condition, views)


def _keep_words_whole(scores: Tensor, joins_word: Tensor, in_word: Tensor, as_in_source: Tensor) -> Tensor:
    """Leave no choice within a word, so that guidance and chance change words and seldom misspell them.

    The likeliest piece decides whether the word goes on. If so, it goes on as in the hypothesis where it can.
    """
    spelling = (joins_word & as_in_source).int().argmax(1, keepdim=True)  # 0, the likeliest, where there is none
    is_other = torch.arange(scores.size(1), device=scores.device) != spelling
    return scores.masked_fill(in_word & torch.where(joins_word[:, :1], is_other, joins_word), -torch.inf)


def _times_following(candidates: Tensor, previous: Tensor, tokens: Tensor) -> Tensor:
    """(B, K): how often each candidate comes right after `previous` (B, 1) in `tokens` (B, T)."""
    return _times_in(candidates, torch.where(tokens[:, :-1] == previous, tokens[:, 1:], -1))


def _times_in(candidates: Tensor, tokens: Tensor) -> Tensor:
    return matches(tokens[..., None], candidates[:, None]).sum(1)


def _pick(scores: Tensor, temperature: float, uniforms: Tensor) -> Tensor:
    """(B, K) -> (B, 1), by inverting the cumulative distribution at `uniforms` (B, 1)."""
    if temperature == 0:
        return scores.argmax(-1, keepdim=True)
    cumulative = ((scores - scores.amax(-1, keepdim=True)) / temperature).exp().cumsum(-1)
    return (cumulative <= uniforms * cumulative[:, -1:]).sum(-1, keepdim=True).clamp(max=scores.size(1) - 1)
