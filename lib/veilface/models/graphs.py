"""Rewriting a publisher's ONNX file so that onnxruntime runs it at full speed. What it computes stays the same."""

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from veilface.errors import Explained


def with_plain_weights(content: bytes) -> bytes:
    """OpenCV Zoo quantises weights in blocks and lists them as inputs, so each run would expand them again."""
    model = _parse(content)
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
        return content
    constants = [numpy_helper.from_array(value, name) for name, value in values.items() if name in used]
    plain = helper.make_graph(computed, graph.name, inputs, graph.output, constants)
    return helper.make_model(plain, opset_imports=model.opset_import, ir_version=10).SerializeToString()


def for_any_size(content: bytes) -> bytes:
    """YuNet's file declares 640 by 640, though its network takes any multiple of 32."""
    model = _parse(content)
    for axis, name in ((2, "height"), (3, "width")):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    return model.SerializeToString()


def _parse(content: bytes) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(content)
    except DecodeError:
        raise Explained("The model is not an ONNX file.") from None
