"""The encoder: a BERT forward pass over rows that pack several windows each."""

from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from .backbone import LAYERS
from .corpus import CHANNELS
from .paths import BACKBONE
from .windows import WIDTH

HIDDEN = 384
HEADS = 12
HEAD_SCALE = (HIDDEN // HEADS) ** -0.5
POSITIONS = WIDTH + 2
EPSILON = 1e-12
# bfloat16 doubles the pace on a CPU that has it, and is ten times slower on one that does not.
BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Packed(NamedTuple):
    """Rows of `POSITIONS` tokens. `window` numbers each token's window; padding has the last."""

    ids: Tensor
    position: Tensor
    channel: Tensor
    window: Tensor
    windows: int


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(HIDDEN, 3 * HIDDEN)
        self.mix = nn.Linear(HIDDEN, HIDDEN)
        self.mix_norm = nn.LayerNorm(HIDDEN, EPSILON)
        self.up = nn.Linear(HIDDEN, 4 * HIDDEN)
        self.down = nn.Linear(4 * HIDDEN, HIDDEN)
        self.down_norm = nn.LayerNorm(HIDDEN, EPSILON)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = (
            part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in self.qkv(x).chunk(3, -1)
        )
        # On a CPU in bfloat16, the fused attention kernel's backward pass is three times slower.
        attended = (q * HEAD_SCALE @ k.mT + mask).softmax(-1) @ v
        x = self.mix_norm(x + self.mix(attended.transpose(1, 2).flatten(2)))
        out: Tensor = self.down_norm(x + self.down(functional.gelu(self.up(x))))
        return out


class Encoder(nn.Module):
    """Scores tokens, then windows, from the mean state and the state of the suspicious tokens."""

    def __init__(self) -> None:
        super().__init__()
        weights = load_file(BACKBONE)
        # Frozen, and so neither a parameter nor part of a checkpoint.
        self.words = weights["embeddings.word_embeddings.weight"]
        self.positions = nn.Parameter(weights["embeddings.position_embeddings.weight"][:POSITIONS])
        first_type = weights["embeddings.token_type_embeddings.weight"][:1]
        self.channels = nn.Parameter(first_type + 0.01 * torch.randn(len(CHANNELS), HIDDEN))
        self.norm = nn.LayerNorm(HIDDEN, EPSILON)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.token_head = nn.Linear(HIDDEN, 1)
        self.head = nn.Linear(2 * HIDDEN, 1)
        self.load_state_dict(_renamed(weights), strict=False)

    def freeze(self, layers: int) -> None:
        """Stops the lowest layers, and the embeddings under them, from learning."""
        if layers:
            for part in (self.positions, self.channels, self.norm, self.layers[:layers]):
                part.requires_grad_(False)

    def forward(self, batch: Packed) -> tuple[Tensor, Tensor]:
        """Returns a logit for each window, and one for each token of the flattened rows."""
        x = self.words[batch.ids] + functional.embedding(batch.position, self.positions)
        x = self.norm(x + functional.embedding(batch.channel, self.channels))
        together = batch.window[:, None, :, None] == batch.window[:, None, None, :]
        mask = torch.where(together, 0.0, -torch.inf)
        mask = mask.bfloat16() if BFLOAT16 else mask
        with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            for layer in self.layers:
                x = layer(x, mask)
        x = x.float().flatten(0, 1)
        tokens = self.token_head(x).squeeze(-1)
        member = torch.arange(batch.windows)[:, None] == batch.window.flatten()
        focus = torch.where(member, tokens, -torch.inf).softmax(-1)
        features = torch.cat([focus @ x, member / member.sum(-1, keepdim=True) @ x], -1)
        return self.head(features).squeeze(-1), tokens


def _renamed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Gives BERT's weights this module's names."""
    names = {
        "mix": "attention.output.dense",
        "mix_norm": "attention.output.LayerNorm",
        "up": "intermediate.dense",
        "down": "output.dense",
        "down_norm": "output.LayerNorm",
    }
    state = {}
    for part in ("weight", "bias"):
        state[f"norm.{part}"] = weights[f"embeddings.LayerNorm.{part}"]
        for n in range(LAYERS):
            layer = f"encoder.layer.{n}"
            state[f"layers.{n}.qkv.{part}"] = torch.cat(
                [weights[f"{layer}.attention.self.{p}.{part}"] for p in ("query", "key", "value")]
            )
            for ours, theirs in names.items():
                state[f"layers.{n}.{ours}.{part}"] = weights[f"{layer}.{theirs}.{part}"]
    return state
