"""A small builder of ONNX graphs that take one window and its channel."""

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

OPSET = 20
IR_VERSION = 9


def _quantised(matrix: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Returns int8 values, and the scale that those along `axis` share."""
    scale = matrix.abs().amax(axis, keepdim=True).clamp(min=1e-8) / 127
    return (matrix / scale).round().char(), scale


class Graph:
    """Collects nodes. An operand is a value's name, a tensor of weights or a list of integers."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, value: ArrayLike) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _name(self, operand: str | Tensor | list[int]) -> str:
        if isinstance(operand, str):
            return operand
        return self.constant(operand.detach().numpy() if isinstance(operand, Tensor) else operand)

    def op(
        self,
        kind: str,
        *operands: str | Tensor | list[int],
        out: str = "",
        **attributes: float | list[int],
    ) -> str:
        """Adds a node and returns the name of its output."""
        out = out or f"{kind}{len(self._nodes)}"
        inputs = [self._name(operand) for operand in operands]
        node = helper.make_node(kind, inputs, [out], out)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self._nodes.append(node)
        return out

    def split(self, value: str, parts: int) -> list[str]:
        """Splits a value evenly along its first axis."""
        outputs = [f"{value}_{n}" for n in range(parts)]
        self._nodes.append(helper.make_node("Split", [value], outputs, axis=0, num_outputs=parts))
        return outputs

    def compact(self, matrix: Tensor) -> str:
        """Stores a matrix as int8 with a scale for each column, and gives it back as floats."""
        values, scale = _quantised(matrix, 0)
        return self.op("Mul", self.op("Cast", values, to=TensorProto.FLOAT), scale)

    def embed(self, table: Tensor) -> str:
        """Looks the input ids up in a table stored as int8 with a scale for each row: [T, D]."""
        values, scale = _quantised(table, 1)
        ids = self.op("Reshape", "input_ids", [-1])
        rows = self.op("Gather", values, ids)
        rows = self.op("Cast", rows, to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scale, ids))

    def model(self, outputs: dict[str, list[int | str]]) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info("input_ids", TensorProto.INT32, [1, "T"]),
            helper.make_tensor_value_info("channel", TensorProto.INT32, [1]),
        ]
        results = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in outputs.items()
        ]
        graph = helper.make_graph(self._nodes, "doorward", inputs, results, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
