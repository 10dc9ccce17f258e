"""Rewriting a publisher's ONNX file so that onnxruntime runs it at full speed. What it computes stays the same."""

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference

from veilface.errors import Explained


def prepared(content: bytes) -> bytes:
    try:
        model = _with_plain_weights(onnx.load_model_from_string(content))
    except DecodeError:
        raise Explained("The model is not an ONNX file.") from None
    return _without_prelu(model).SerializeToString()


def _with_plain_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """OpenCV Zoo quantises weights in blocks and lists them as inputs, so each run would expand them again."""
    graph = model.graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    computed = []
    for node in graph.node:
        options = {option.name: option.i for option in node.attribute}
        is_constant = all(name in values for name in node.input)
        if is_constant and node.op_type == "DequantizeLinear" and options.get("block_size") and len(node.input) == 3:
            weights, *per_block = (values[name].astype(np.float32) for name in node.input)
            scale, zero = (np.repeat(each, options["block_size"], options.get("axis", 1)) for each in per_block)
            values[node.output[0]] = (weights - zero) * scale
        elif is_constant and node.op_type == "Reshape":
            values[node.output[0]] = values[node.input[0]].reshape(values[node.input[1]])
        else:
            computed.append(node)
    used = {name for node in computed for name in node.input}
    inputs = [value for value in graph.input if value.name in used and value.name not in values]
    if len(computed) == len(graph.node) and len(inputs) == len(graph.input):
        return model
    constants = [numpy_helper.from_array(value, name) for name, value in values.items() if name in used]
    plain = helper.make_graph(computed, graph.name, inputs, graph.output, constants)
    return helper.make_model(plain, opset_imports=model.opset_import, ir_version=10)


def _without_prelu(model: onnx.ModelProto) -> onnx.ModelProto:
    """PRelu takes half of SFace's time: onnxruntime has no vector code for it, and leaves its fast layout to run it.

    With the slope a, it is x + (1 - a) * relu(-x), and a product for each channel is a convolution.
    """
    graph, nodes = model.graph, []
    slopes = {tensor.name: tensor for tensor in graph.initializer if list(tensor.dims)[-2:] == [1, 1]}
    shapes = {
        value.name: value.type.tensor_type.shape for value in shape_inference.infer_shapes(model).graph.value_info
    }

    def scaled(source: str, factors: NDArray[np.float32], name: str) -> onnx.NodeProto:
        graph.initializer.append(numpy_helper.from_array(factors.reshape(-1, 1, 1, 1), f"{name}.factors"))
        return helper.make_node("Conv", [source, f"{name}.factors"], [name], group=factors.size, kernel_shape=[1, 1])

    for node in graph.node:
        if node.op_type == "PRelu" and node.input[1] in slopes and node.input[0] in shapes:
            x, y, slope = node.input[0], node.output[0], numpy_helper.to_array(slopes[node.input[1]])
            if len(shapes[x].dim) == 4 and shapes[x].dim[1].dim_value == slope.size:
                nodes += [
                    scaled(x, -np.ones_like(slope), f"{y}.negated"),
                    helper.make_node("Relu", [f"{y}.negated"], [f"{y}.below"]),
                    scaled(f"{y}.below", 1 - slope, f"{y}.raised"),
                    helper.make_node("Add", [f"{y}.raised", x], [y]),
                ]
                continue
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def for_any_size(content: bytes) -> bytes:
    """YuNet's file declares 640 by 640, though its network takes any multiple of 32."""
    model = onnx.load_model_from_string(content)
    for axis, name in ((2, "height"), (3, "width")):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    return model.SerializeToString()
