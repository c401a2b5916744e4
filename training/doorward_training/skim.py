"""The skim: three small convolutions over projected embeddings, 37,000 multiply-adds a token."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from .corpus import CHANNELS
from .graph import Graph
from .paths import BACKBONE
from .windows import PAD

WIDTH = 64
DILATIONS = (1, 3, 8)
BATCH = 128
RATE = 4e-3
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
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.token_head = nn.Linear(WIDTH, 1)
        self.hidden = nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.head = nn.Linear(2 * WIDTH, 1)

    def forward(self, ids: Tensor, channel: Tensor) -> tuple[Tensor, Tensor]:
        """Returns a logit for each window and, to guide training, one for each token."""
        real = (ids != PAD)[..., None].float()
        distinct, inverse = torch.unique(ids, return_inverse=True)
        correction = functional.embedding(distinct, self.correction, sparse=True)
        if self.training:
            correction = correction * (torch.rand(len(distinct), 1) > WORD_DROPOUT)
        x = functional.embedding(inverse, self.project(self.words[distinct]) + correction)
        x = (x + self.channels[channel, None]) * real
        for step, layer in zip(DILATIONS, self.layers, strict=True):
            wide = functional.pad(x, (0, 0, step, step))
            mixed = layer(torch.cat([wide[:, : -2 * step], x, wide[:, 2 * step :]], -1)).relu()
            x = (mixed if step == DILATIONS[0] else x + mixed) * real
        pooled = torch.cat([x.max(1).values, x.sum(1) / real.sum(1)], -1)
        return self.head(self.hidden(pooled).relu()).squeeze(-1), self.token_head(x).squeeze(-1)

    def to_onnx(self) -> onnx.ModelProto:
        g = Graph()
        x = g.embed((self.project(self.words) + self.correction).detach())
        x = g.op("Add", x, g.op("Gather", self.channels, "channel"))
        x = g.op("Unsqueeze", g.op("Transpose", x, perm=[1, 0]), [0])
        for step, layer in zip(DILATIONS, self.layers, strict=True):
            assert isinstance(layer, nn.Linear)
            kernel = layer.weight.view(WIDTH, 3, WIDTH).mT.contiguous()
            shape = {"kernel_shape": [3], "pads": [step, step], "dilations": [step], "strides": [1]}
            mixed = g.op("Relu", g.op("Conv", x, kernel, layer.bias, out="", **shape))
            x = mixed if step == DILATIONS[0] else g.op("Add", x, mixed)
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


def _loss(model: Skim, batch: Lessons) -> Tensor:
    ids = _trimmed(batch.ids)
    logits, tokens = model(ids, torch.from_numpy(batch.channel))
    planted = torch.from_numpy(batch.planted[:, : ids.shape[1]]).float()
    by_token = cross_entropy(tokens, planted, (ids != PAD).float())
    return cross_entropy(logits, torch.from_numpy(batch.target)) + by_token


def fit(epochs: Sequence[Callable[[Skim], Lessons]]) -> Skim:
    """Each epoch picks its lessons, and may ask the model so far which ones are hard."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(0)
    model = Skim()
    dense = [p for p in model.parameters() if p is not model.correction]
    optimisers = (
        torch.optim.AdamW(dense, weight_decay=0.05, fused=True),
        torch.optim.SparseAdam([model.correction]),
    )
    for epoch, pick in enumerate(epochs):
        lessons = pick(model.eval())
        model.train()
        batches = list(_batches((lessons.ids != PAD).sum(1), rng))
        for number, batch in enumerate(batches):
            torch.autograd.backward(_loss(model, Lessons._make(part[batch] for part in lessons)))
            done = (epoch + number / len(batches)) / len(epochs)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = RATE * min(done * 50, 1 - done)
                optimiser.step()
                optimiser.zero_grad()
    return model.eval()


@torch.no_grad()
def logits(model: Skim, ids: NDArray[np.int32], channel: NDArray[np.int32]) -> NDArray[np.float32]:
    parts = (slice(start, start + BATCH) for start in range(0, len(ids), BATCH))
    found = [model(_trimmed(ids[part]), torch.from_numpy(channel[part]))[0] for part in parts]
    return torch.cat(found).numpy()
