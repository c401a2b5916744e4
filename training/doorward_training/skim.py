"""The skim: two small convolutions over projected embeddings, 14,000 multiply-adds a token."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from .corpus import CHANNELS
from .graph import Graph
from .paths import BACKBONE
from .windows import PAD

WIDTH = 48
BATCH = 128
WORD_DROPOUT = 0.3


class Lessons(NamedTuple):
    """Padded windows, with a target for each and for each of its tokens."""

    ids: NDArray[np.int32]
    channel: NDArray[np.int32]
    target: NDArray[np.float32]
    planted: NDArray[np.bool_]


class Skim(nn.Module):
    """A word's vector is a projection of its pretrained one, which carries over to unseen words
    and other languages, plus a correction of its own."""

    def __init__(self) -> None:
        super().__init__()
        words = load_file(BACKBONE)["embeddings.word_embeddings.weight"]
        self.words = functional.layer_norm(words - words.mean(0), words.shape[1:])
        self.project = nn.Linear(words.shape[1], WIDTH, bias=False)
        self.correction = nn.Parameter(torch.zeros(len(words), WIDTH))
        self.channels = nn.Parameter(torch.zeros(len(CHANNELS), WIDTH))
        self.near = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.far = nn.Conv1d(WIDTH, WIDTH, 3, padding=3, dilation=3)
        self.token_head = nn.Conv1d(WIDTH, 1, 1)
        self.hidden = nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.head = nn.Linear(2 * WIDTH, 1)

    def forward(self, ids: Tensor, channel: Tensor) -> tuple[Tensor, Tensor]:
        """Returns a logit for each window and, to guide training, one for each token."""
        real = (ids != PAD)[:, None]
        distinct, inverse = torch.unique(ids, return_inverse=True)
        correction = functional.embedding(distinct, self.correction, sparse=True)
        if self.training:
            correction = correction * (torch.rand(len(distinct), 1) > WORD_DROPOUT)
        x = functional.embedding(inverse, self.project(self.words[distinct]) + correction)
        x = (x + self.channels[channel, None]).mT * real
        x = self.near(x).relu() * real
        x = (x + self.far(x).relu()) * real
        pooled = torch.cat([x.max(-1).values, x.sum(-1) / real.sum(-1)], -1)
        return self.head(self.hidden(pooled).relu()).squeeze(-1), self.token_head(x).squeeze(1)

    def to_onnx(self) -> onnx.ModelProto:
        g = Graph()
        x = g.embed((self.project(self.words) + self.correction).detach())
        x = g.op("Add", x, g.op("Gather", self.channels, "channel"))
        x = g.op("Unsqueeze", g.op("Transpose", x, perm=[1, 0]), [0])

        def convolve(x: str, conv: nn.Conv1d) -> str:
            assert conv.bias is not None
            (step,) = conv.dilation
            shape = {"kernel_shape": [3], "pads": [step, step], "dilations": [step], "strides": [1]}
            return g.op("Relu", g.op("Conv", x, conv.weight, conv.bias, out="", **shape))

        x = convolve(x, self.near)
        x = g.op("Add", x, convolve(x, self.far))
        pools = (g.op(kind, x, [2], keepdims=0) for kind in ("ReduceMax", "ReduceMean"))
        x = g.op("Concat", *pools, axis=1)
        x = g.op("Relu", g.op("Gemm", x, self.hidden.weight, self.hidden.bias, transB=1))
        x = g.op("Gemm", x, self.head.weight, self.head.bias, transB=1)
        g.op("Reshape", x, [1], out="logit")
        return g.model({"logit": [1]})


def _trimmed(ids: NDArray[np.int32]) -> Tensor:
    return torch.from_numpy(ids[:, : -(-(ids != PAD).sum(1).max() // 16) * 16]).long()


def _batches(lengths: NDArray[np.int64], rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Yields one epoch of indices, in batches of roughly equal length."""
    order = np.argsort(lengths + rng.uniform(0, 48, len(lengths)))
    for start in rng.permutation(range(0, len(order), BATCH)):
        yield order[start : start + BATCH]


def fit(lessons: Lessons, epochs: int) -> Skim:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(0)
    model = Skim()
    dense = [p for p in model.parameters() if p is not model.correction]
    optimisers = (
        torch.optim.AdamW(dense, weight_decay=0.05, fused=True),
        torch.optim.SparseAdam([model.correction]),
    )
    lengths = (lessons.ids != PAD).sum(1)
    batches = [batch for _ in range(epochs) for batch in _batches(lengths, rng)]
    cross_entropy = functional.binary_cross_entropy_with_logits
    for number, batch in enumerate(batches):
        ids = _trimmed(lessons.ids[batch])
        logits, tokens = model(ids, torch.from_numpy(lessons.channel[batch]))
        planted = torch.from_numpy(lessons.planted[batch, : ids.shape[1]]).float()
        loss = cross_entropy(logits, torch.from_numpy(lessons.target[batch]))
        torch.autograd.backward(loss + cross_entropy(tokens, planted, (ids != PAD).float()))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 4e-3 * min(number / 50, 1 - number / len(batches))
            optimiser.step()
            optimiser.zero_grad()
    return model.eval()


@torch.no_grad()
def logits(model: Skim, ids: NDArray[np.int32], channel: NDArray[np.int32]) -> NDArray[np.float32]:
    parts = (slice(start, start + BATCH) for start in range(0, len(ids), BATCH))
    found = [model(_trimmed(ids[part]), torch.from_numpy(channel[part]))[0] for part in parts]
    return torch.cat(found).numpy()
