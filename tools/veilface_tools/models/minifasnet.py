"""Minivision's two MiniFASNets as one ONNX graph, built from their checkpoints without torch.

Its input has the two crops' planes one after the other, and its output is the mean of their chances of being live.
"""

import io
import math
import pickle
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from veilface.faces.liveness import SIDE
from veilface.faces.network import Floats
from veilface_tools.models import graphs

_LIVE_CLASS = 1
_EPSILON = 1e-5  # Of torch's batch norm.
# The networks were pruned to odd widths, such as 13, and onnxruntime's fast layout takes only multiples of this.
_LANES = 16


def convert(checkpoints: Sequence[bytes]) -> bytes:
    graph = _Graph()
    chances = []
    for index, checkpoint in enumerate(checkpoints):
        planes = graph.node("Gather", "crops", graph.constant(3 * index + np.arange(3), np.int64), axis=1)
        chances.append(_Network(graph, _weights(checkpoint)).chances(planes))
    graph.node("Gather", graph.node("Mean", *chances), graph.constant(_LIVE_CLASS, np.int64), axis=1)
    crops = helper.make_tensor_value_info("crops", TensorProto.FLOAT, [1, 3 * len(checkpoints), SIDE, SIDE])
    live = helper.make_tensor_value_info(graph.nodes[-1].output[0], TensorProto.FLOAT, [1])
    whole = helper.make_graph(graph.nodes, "liveness", [crops], [live], graph.constants)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)
    return graphs.prepared(model.SerializeToString())


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: ArrayLike, kind: type[np.generic] = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, kind), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, **options: int | list[int]) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"n{len(self.nodes)}"]))
        self.nodes[-1].attribute.extend(helper.make_attribute(name, value) for name, value in options.items())
        return self.nodes[-1].output[0]


class _Network:
    def __init__(self, graph: _Graph, weights: dict[str, Floats]) -> None:
        self._graph, self._weights = graph, weights

    def chances(self, planes: str) -> str:
        x = self._unit(self._unit(planes, "conv1", stride=2), "conv2_dw")
        for halving, stage in (("conv_23", "conv_3"), ("conv_34", "conv_4"), ("conv_45", "conv_5")):
            x, count = self._bottleneck(x, halving, stride=2), 0
            while f"{stage}.model.{count}.conv.conv.weight" in self._weights:
                x, count = self._graph.node("Add", self._bottleneck(x, f"{stage}.model.{count}"), x), count + 1
        x = self._graph.node("Flatten", self._unit(self._unit(x, "conv_6_sep"), "conv_6_dw"))
        gain, offset = self._norm("bn")
        head = self._weights["prob.weight"]
        folded = head @ (gain[:, None] * self._weights["linear.weight"]), head @ offset
        return self._graph.node("Softmax", self._graph.node("Gemm", x, *map(self._graph.constant, folded), transB=1))

    def _bottleneck(self, x: str, name: str, stride: int = 1) -> str:
        x = self._unit(self._unit(self._unit(x, f"{name}.conv"), f"{name}.conv_dw", stride), f"{name}.project")
        if f"{name}.se_module.fc1.weight" not in self._weights:
            return x
        gate = self._graph.node("GlobalAveragePool", x)
        for layer, activation in ((1, "Relu"), (2, "Sigmoid")):
            summed = self._convolved(gate, f"{name}.se_module.fc{layer}", f"{name}.se_module.bn{layer}")
            gate = self._graph.node(activation, summed)
        return self._graph.node("Mul", x, gate)

    def _unit(self, x: str, name: str, stride: int = 1) -> str:
        x = self._convolved(x, f"{name}.conv", f"{name}.bn", stride)
        if (slopes := self._weights.get(f"{name}.prelu.weight")) is None:
            return x
        return self._graph.node("PRelu", x, self._graph.constant(_widened(slopes)[:, None, None]))

    def _convolved(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        gain, offset = self._norm(norm)
        kernel = _widened(self._weights[f"{name}.weight"] * gain[:, None, None, None])
        if kernel.shape[-1] == 1:
            kernel = _widened(kernel.swapaxes(0, 1)).swapaxes(0, 1)
        return self._graph.node(
            "Conv",
            x,
            *map(self._graph.constant, (kernel, _widened(offset))),
            group=len(kernel) if kernel.shape[1] == 1 else 1,
            strides=[stride] * 2,
            # The last kernel, of 5 by 5, covers all that is left of the picture.
            pads=[int(kernel.shape[-1] == 3)] * 4,
        )

    def _norm(self, name: str) -> tuple[Floats, Floats]:
        gain = self._weights[f"{name}.weight"] / np.sqrt(self._weights[f"{name}.running_var"] + _EPSILON)
        return gain, self._weights[f"{name}.bias"] - gain * self._weights[f"{name}.running_mean"]


def _widened(rows: Floats) -> Floats:
    return np.pad(rows, [(0, -len(rows) % _LANES)] + [(0, 0)] * (rows.ndim - 1))


class _Checkpoint(pickle.Unpickler):
    """It builds nothing but a dictionary, whose tensors are (storage, offset, shape)."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.kinds: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> object:
        known = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda storage, offset, shape, *_: (storage, offset, shape),
            "torch.FloatStorage": "<f4",
            "torch.LongStorage": "<i8",
        }
        if f"{module}.{name}" not in known:
            raise pickle.UnpicklingError("a checkpoint may hold only tensors")
        return known[f"{module}.{name}"]

    def persistent_load(self, pid: tuple[str, str, str]) -> str:
        self.kinds[pid[2]] = pid[1]
        return pid[2]


def _weights(checkpoint: bytes) -> dict[str, Floats]:
    """Torch's first format: three pickles of header, the tensors, their storages' names, and each storage's numbers."""
    file = io.BytesIO(checkpoint)
    readers = [_Checkpoint(file) for _ in range(5)]
    *_, shapes, order = (reader.load() for reader in readers)
    storages = {}
    for name in order:
        count, kind = int.from_bytes(file.read(8), "little"), np.dtype(readers[3].kinds[name])
        storages[name] = np.frombuffer(file.read(count * kind.itemsize), kind)
    return {
        name.removeprefix("module."): storages[storage][offset : offset + math.prod(shape)].reshape(shape)
        for name, (storage, offset, shape) in shapes.items()
    }
