"""Writes the encoder as an int8 ONNX graph for one window at a time."""

import logging
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from .encoder import EPSILON, HEAD_SCALE, HEADS, HIDDEN, Encoder, Layer
from .features import Projection
from .graph import Graph

_HEADS = ("token_scores", "window_score")
_PROJECTION = "projection"
# Lower layers drift less between releases, so the projection also reads their mean states.
_TAPPED = (2, 4)


def _linear(g: Graph, x: str, weight: Tensor, bias: Tensor, name: str = "") -> str:
    return g.op("Add", g.op("MatMul", x, weight.T.contiguous(), out=name), bias)


def _norm(g: Graph, x: str, norm: nn.LayerNorm) -> str:
    return g.op("LayerNormalization", x, norm.weight, norm.bias, axis=-1, epsilon=EPSILON)


def _layer(g: Graph, x: str, layer: Layer) -> str:
    weight, bias = layer.qkv.weight.detach().clone(), layer.qkv.bias.detach().clone()
    weight[:HIDDEN] *= HEAD_SCALE
    bias[:HIDDEN] *= HEAD_SCALE
    heads = g.op("Reshape", _linear(g, x, weight, bias), [-1, 3 * HEADS, HIDDEN // HEADS])
    q, k, v = g.split(g.op("Transpose", heads, perm=[1, 0, 2]), 3)
    attention = g.op("Softmax", g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1])), axis=-1)
    attended = g.op("Transpose", g.op("MatMul", attention, v), perm=[1, 0, 2])
    mixed = _linear(g, g.op("Reshape", attended, [-1, HIDDEN]), layer.mix.weight, layer.mix.bias)
    x = _norm(g, g.op("Add", x, mixed), layer.mix_norm)
    up = g.op("Gelu", _linear(g, x, layer.up.weight, layer.up.bias))
    down = _linear(g, up, layer.down.weight, layer.down.bias)
    return _norm(g, g.op("Add", x, down), layer.down_norm)


def float_graph(model: Encoder, projection: Projection | None) -> onnx.ModelProto:
    """Returns the encoder's graph, with only its embedding table quantised."""
    g = Graph()
    positions = g.op("Slice", model.positions, [0], g.op("Shape", "input_ids", start=1), [0])
    x = g.op("Add", g.embed(model.words), positions)
    x = _norm(g, g.op("Add", x, g.op("Gather", model.channels, "channel")), model.norm)
    lower = []
    for depth, layer in enumerate(model.layers, 1):
        assert isinstance(layer, Layer)
        x = _layer(g, x, layer)
        lower += [g.op("ReduceMean", x, [0])] if depth in _TAPPED else []
    tokens = _linear(g, x, model.token_head.weight, model.token_head.bias, _HEADS[0])
    tokens = g.op("Reshape", tokens, [1, -1], out="token_logits")
    focus = g.op("MatMul", g.op("Softmax", tokens, axis=-1), x)
    features = g.op("Concat", focus, g.op("ReduceMean", x, [0]), axis=1)
    states = g.op("Concat", features, *lower, axis=1, out="" if projection else "features")
    if projection:
        weight, centre, bias = map(torch.from_numpy, projection)
        change = g.op("MatMul", g.op("Sub", states, centre), g.compact(weight), out=_PROJECTION)
        g.op("Add", g.op("Add", features, change), bias, out="features")
    logit = _linear(g, features, model.head.weight, model.head.bias, _HEADS[1])
    g.op("Reshape", logit, [1], out="logit")
    return g.model({"logit": [1], "token_logits": [1, "T"], "features": [1, "F"]})


def write(model: Encoder, path: Path, projection: Projection | None = None) -> None:
    """Quantises the layers' weights to 7 bits, which CPUs without VNNI sum without saturating."""
    logging.getLogger().setLevel(logging.ERROR)
    partial = path.with_suffix(".partial")
    quantize_dynamic(
        float_graph(model, projection),
        partial,
        op_types_to_quantize=["MatMul"],
        nodes_to_exclude=[*_HEADS, _PROJECTION],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,
    )
    partial.replace(path)
