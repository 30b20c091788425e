"""Writing a batch of premises, token by token. All randomness is handed in, so a row never depends on its batch."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..labels import LABELS
from .backbone import DecoderState, select_rows
from .caae import CAAE, Condition
from .config import Decoding
from .layers import END, PAD
from .tokenizers import Tokenizer

_FORBIDDEN = -1e9  # finite, since guidance takes differences of log-probabilities
_STEPS_BETWEEN_SYNCS = 8  # finding the finished rows makes an accelerator wait for the host


class Draws(NamedTuple):
    """One row for each premise to write."""

    hypothesis: Tensor  # (B,) its row among the hypotheses
    condition: Condition
    noise: Tensor  # (B, noise size): epsilon of equation 8
    uniforms: Tensor  # (B, steps) in [0, 1): one for each token
    limits: Tensor  # (B,) the most tokens to write


@torch.inference_mode()
def decode(model: CAAE, hypotheses: Tensor, draws: Draws, settings: Decoding, tokenizer: Tokenizer) -> Tensor:
    """Token ids (B, steps). A row without END within its limit is unfinished."""
    device, steps = hypotheses.device, draws.uniforms.size(1)
    views = len(LABELS) if settings.guidance else 1
    state = _start(model, hypotheses, draws, views)
    sources = functional.pad(hypotheses, (0, steps))[draws.hypothesis]
    joins_word, ends_in_letter = torch.tensor(tokenizer.word_edges, device=device).unbind(1)
    written = torch.full((len(sources), steps + 1), PAD, device=device)  # column 0 is the decoder's first input
    evidence = torch.zeros(len(sources), views, 1, device=device)
    live = torch.arange(len(sources), device=device)
    for step in range(steps):
        so_far = written[live, : step + 1]
        previous = so_far[:, -1:]
        log_probs = model.advance(previous.repeat_interleave(views, 0), state)
        log_probs = log_probs.view(len(live), views, -1)[..., : tokenizer.size]  # T5's sentinels lie past the size
        log_probs[..., PAD] = log_probs[..., tokenizer.unknown] = _FORBIDDEN

        scores, candidates = log_probs[:, 0].topk(min(settings.top_k, tokenizer.size))  # (B, K), likeliest first
        in_source = _times_following(candidates, previous, sources[live])
        if settings.whole_words:
            scores = _keep_words_whole(scores, joins_word[candidates], ends_in_letter[previous], in_source > 0)
        if settings.copy_penalty:
            scores = scores - settings.copy_penalty * _copying(candidates, so_far[:, 1:], sources[live])
        if settings.repeat_penalty:
            repeats = _times_following(candidates, previous, so_far) >= in_source.clamp(min=1)
            scores = scores - settings.repeat_penalty * repeats
        scores = scores.masked_fill((scores - scores.amax(1, keepdim=True)).exp() < settings.min_p, -torch.inf)
        # Label guidance: log p(label | premise so far, token) by Bayes' rule, (B, views, K). With one view it is 0.
        each_view = candidates[:, None].expand(-1, views, -1)
        posterior = (settings.guidance_memory * evidence[live] + log_probs.gather(2, each_view)).log_softmax(1)
        picks = _pick(scores + settings.guidance * posterior[:, 0], settings.temperature, draws.uniforms[live, step])
        evidence[live] = posterior.gather(2, picks[:, None].expand(-1, views, -1))
        written[live, step + 1] = candidates.gather(1, picks)[:, 0]

        if device.type == "cpu" or step % _STEPS_BETWEEN_SYNCS == _STEPS_BETWEEN_SYNCS - 1:
            going = (written[live] != END).all(1) & (draws.limits[live] > step + 1)
            if not going.any():
                break
            if not going.all():
                live, state = live[going], select_rows(state, going.repeat_interleave(views).nonzero()[:, 0])
    return written[:, 1:]


def _start(model: CAAE, hypotheses: Tensor, draws: Draws, views: int) -> DecoderState:
    """Each draw gets `views` adjacent decoder rows: under its own label first, then under the other two."""
    read = model.backbone.read(hypotheses)
    encoded = model.encode(read)
    draw = torch.arange(len(draws.hypothesis), device=hypotheses.device).repeat_interleave(views)
    shift = torch.arange(len(draw), device=hypotheses.device) % views
    condition = Condition((draws.condition.labels[draw] + shift) % len(LABELS), draws.condition.traits[draw])
    source = draws.hypothesis[draw]
    z = model.prior(encoded.rows(source), condition, draws.noise[draw])
    return model.start(select_rows(model.backbone.remember(read, encoded), source), z, condition)


def _keep_words_whole(scores: Tensor, joins_word: Tensor, in_word: Tensor, as_in_source: Tensor) -> Tensor:
    """Leave no choice within a word, so that guidance and chance change words and seldom misspell them.

    The likeliest piece decides whether the word goes on. If so, it goes on as in the hypothesis where it can.
    """
    spelling = (joins_word & as_in_source).int().argmax(1, keepdim=True)  # 0, the likeliest, where there is none
    is_other = torch.arange(scores.size(1), device=scores.device) != spelling
    return scores.masked_fill(in_word & torch.where(joins_word[:, :1], is_other, joins_word), -torch.inf)


def _copying(candidates: Tensor, so_far: Tensor, sources: Tensor) -> Tensor:
    """(B, K): for a token that goes on with a verbatim copy, the share of the hypothesis it completes; else 0."""
    step = so_far.size(1)
    verbatim = (so_far == sources[:, :step]).all(1, keepdim=True) & (candidates == sources[:, step, None])
    return verbatim * (step + 1) / (sources != PAD).sum(1, keepdim=True)


def _times_following(candidates: Tensor, previous: Tensor, tokens: Tensor) -> Tensor:
    """(B, K): how often each candidate comes right after `previous` (B, 1) in `tokens` (B, T)."""
    followers = torch.where(tokens[:, :-1] == previous, tokens[:, 1:], -1)
    return (followers[:, None] == candidates[..., None]).sum(-1)


def _pick(scores: Tensor, temperature: float, uniforms: Tensor) -> Tensor:
    """(B, K) -> (B, 1), by inverting the cumulative distribution."""
    if temperature == 0:
        return scores.argmax(-1, keepdim=True)
    cumulative = ((scores - scores.amax(-1, keepdim=True)) / temperature).exp().cumsum(-1)
    return (cumulative <= uniforms[:, None] * cumulative[:, -1:]).sum(-1, keepdim=True).clamp(max=scores.size(1) - 1)
