"""A stand-in for ArcFace: FaceNet behind an input of aligned 112 by 112 faces, with SFace's raw pixels."""

import onnx
from onnx import compose, parser

FRONT = """
<ir_version: {version}, opset_import: ["": 17]>
front (float[1, 3, 112, 112] data) => (float[1, 3, 160, 160] front_out) {{
    front_mean = Constant<value = float {{127.5}}>()
    front_size = Constant<value = int64[4] {{1, 3, 160, 160}}>()
    front_moved = Sub(data, front_mean)
    front_scaled = Div(front_moved, front_mean)
    front_out = Resize<mode = "linear">(front_scaled, , , front_size)
}}"""


def write_embedder(model_dir, path):
    facenet = onnx.load(model_dir / "embedder.onnx")
    front = parser.parse_model(FRONT.format(version=facenet.ir_version))
    onnx.save(compose.merge_models(front, facenet, [("front_out", "image")]), path)
    return path
