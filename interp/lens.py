"""How a prediction forms from layer to layer: the logit lens and the depth profile."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import normalize

from interp.context import Context, divergence
from interp.directions import output_directions
from interp.results import Block, Candidate, Depth, Lens, LensLayer, Path


def lens(
    context: Context,
    before: Sequence[int] = (),
    token: int | None = None,
    paths: Sequence[int] = (),
) -> Lens:
    """Follows `token`, by default the model's own choice, after the prompt and `before`."""
    residuals = context.residuals(before)[:, -1]  # [layers + 1, width]
    logits = context.model.logits(residuals)  # the final norm scales each layer by its own size
    if token is None:
        token = int(logits[-1].argmax())
    probabilities = logits.softmax(-1)[:, token].tolist()
    ranks = ((logits > logits[:, token, None]).sum(1) + 1).tolist()
    settled = max((layer + 1 for layer, rank in enumerate(ranks) if rank > 1), default=0)

    followed = list(dict.fromkeys(paths or [token, *logits[-1].topk(3).indices.tolist()]))
    projections = normalize(output_directions(context.model, followed)) @ residuals.float().T
    piece = context.tokenizer.piece
    return Lens(
        token=Candidate(token, piece(token), probabilities[-1]),
        emerges_at=settled if settled < len(ranks) else None,
        layers=[
            LensLayer(layer, context.candidates(row), probabilities[layer], ranks[layer])
            for layer, row in enumerate(logits)
        ],
        paths=[Path(t, piece(t), p) for t, p in zip(followed, projections.tolist(), strict=True)],
    )


def change_shares(residuals: Tensor) -> tuple[Tensor, Tensor]:
    """Each block's share of the change: raw, and divided by the size of the stream it leaves.

    `residuals` is [blocks + 1, ..., width]; the middle dimensions are averaged over.
    """
    stream = residuals.float().reshape(len(residuals), -1, residuals.shape[-1])
    changes = stream.diff(dim=0).norm(dim=-1)
    raw, relative = changes.mean(1), (changes / stream[1:].norm(dim=-1)).mean(1)
    return raw / raw.sum(), relative / relative.sum()


def depth(context: Context, before: Sequence[int] = ()) -> Depth:
    residuals = context.residuals(before)[:, -1]
    raw, relative = (shares.tolist() for shares in change_shares(residuals))
    logits = context.model.logits(residuals[1:])
    return Depth(
        [
            Block(
                layer,
                raw[layer],
                relative[layer],
                context.candidates(cut, 1)[0],
                divergence(logits[-1], cut),
            )
            for layer, cut in enumerate(logits)
        ]
    )
