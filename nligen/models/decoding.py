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
    source_lengths = (sources != PAD).sum(1)
    written = torch.full((len(sources), steps + 1), PAD, device=device)  # column 0 is the decoder's first input
    live = torch.arange(len(sources), device=device)
    for step in range(steps):
        log_probs = model.advance(written[live, step].repeat_interleave(views)[:, None], state)
        log_probs = log_probs.view(len(live), views, -1)[..., : tokenizer.size]  # T5's sentinels lie past the size
        log_probs[..., PAD] = log_probs[..., tokenizer.unknown] = _FORBIDDEN
        if settings.copy_penalty:
            verbatim = (written[live, 1 : step + 1] == sources[live, :step]).all(1)
            penalty = settings.copy_penalty * verbatim * (step + 1) / source_lengths[live]
            log_probs = _charge(log_probs, sources[live, step], penalty)
        candidates, scores = _score(log_probs, settings)
        picks = _pick(scores, settings.temperature, draws.uniforms[live, step])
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


def _charge(log_probs: Tensor, tokens: Tensor, penalty: Tensor) -> Tensor:
    shape = (-1, log_probs.size(1), 1)
    return log_probs.scatter_add_(2, tokens[:, None, None].expand(shape), -penalty[:, None, None].expand(shape))


def _score(log_probs: Tensor, settings: Decoding) -> tuple[Tensor, Tensor]:
    """The likeliest tokens (B, K) and their scores. `log_probs` is (B, views, vocabulary)."""
    own, candidates = log_probs[:, 0].topk(min(settings.top_k, log_probs.size(-1)))
    scores = own
    if settings.guidance:
        # Label guidance: favour tokens that are likelier under the wanted label than under all three on average.
        views = log_probs.gather(2, candidates[:, None].expand(-1, log_probs.size(1), -1))
        scores = own + settings.guidance * views.log_softmax(1)[:, 0]
    return candidates, scores.masked_fill((own - own[:, :1]).exp() < settings.min_p, -torch.inf)


def _pick(scores: Tensor, temperature: float, uniforms: Tensor) -> Tensor:
    """(B, K) -> (B, 1), by inverting the cumulative distribution."""
    if temperature == 0:
        return scores.argmax(-1, keepdim=True)
    cumulative = ((scores - scores.amax(-1, keepdim=True)) / temperature).exp().cumsum(-1)
    return (cumulative <= uniforms[:, None] * cumulative[:, -1:]).sum(-1, keepdim=True).clamp(max=scores.size(1) - 1)
