"""Export facenet-pytorch's networks to ONNX.

`veilface models pull` runs this file in a throw-away environment that has torch, so it imports nothing of ours.

    export.py WEIGHTS IDENTITIES FOLDER
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from facenet_pytorch import InceptionResnetV1, ONet, PNet, RNet

PROJECTED = 128
# Of the last layer's squared singular values. FaceNet-CASIA loses 0.002.
MAX_LOST_ENERGY = 0.01


def load(weights: Path, identities: int) -> Any:
    network = InceptionResnetV1().eval()
    try:
        state = torch.load(weights, map_location="cpu", weights_only=True)
        classifier = state.pop("logits.weight", None)
        state.pop("logits.bias", None)
        network.load_state_dict(state)
    except Exception:
        sys.exit("The weights are not a state dict of facenet-pytorch's InceptionResnetV1.")
    if classifier is not None and len(classifier) != identities:
        sys.exit("The weights belong to another model than the one named.")
    return network


def project(network: Any) -> None:
    """Fold the last batch norm into the last layer, and keep the few directions that its outputs span."""
    norm = network.last_bn
    gain = norm.weight.double() / (norm.running_var.double() + norm.eps).sqrt()
    offset = norm.bias.double() - gain * norm.running_mean.double()
    affine = torch.cat([gain[:, None] * network.last_linear.weight.double(), offset[:, None]], dim=1)
    directions, strengths, _ = torch.linalg.svd(affine, full_matrices=False)
    if strengths[PROJECTED:].square().sum() > MAX_LOST_ENERGY * strengths.square().sum():
        return
    basis = directions[:, :PROJECTED]
    # A singular vector's sign is the solver's whim. Stored templates need every export to choose alike.
    basis = basis * basis.gather(0, basis.abs().argmax(dim=0, keepdim=True)).sign()
    projected = (basis.T @ affine).float()
    network.last_linear = torch.nn.Linear(affine.shape[1] - 1, PROJECTED)
    network.last_linear.weight.copy_(projected[:, :-1])
    network.last_linear.bias.copy_(projected[:, -1])
    network.last_bn = torch.nn.Identity()


def export(network: Any, path: Path, size: int, outputs: list[str], free_axes: dict[int, str]) -> None:
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, size, size),),
        path,
        input_names=["image"],
        output_names=outputs,
        dynamic_axes={"image": free_axes} | {name: list(free_axes) for name in outputs},
        opset_version=17,
        dynamo=False,
    )


def main(weights: Path, identities: int, folder: Path) -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    embedder = load(weights, identities)
    project(embedder)
    batch = {0: "batch"}
    export(PNet(), folder / "pnet.onnx", 24, ["offsets", "scores"], {2: "height", 3: "width"})
    export(RNet(), folder / "rnet.onnx", 24, ["offsets", "scores"], batch)
    export(ONet(), folder / "onet.onnx", 48, ["offsets", "landmarks", "scores"], batch)
    export(embedder, folder / "embedder.onnx", 160, ["embedding"], batch)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
