"""Record what facenet-pytorch itself finds. Runs in the environment that has torch.

    facenet_reference.py FOLDER OUT.npz

FOLDER has `folded.pt` and the scenes as PNG. It gains `unfolded.pt`: the same function in the shape of the
publisher's checkpoint, which has a classifier and real batch norms.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from facenet_pytorch import MTCNN, InceptionResnetV1, extract_face, fixed_image_standardization
from PIL import Image

MARGIN = 0.1


def answers(network, image):
    boxes, _, marks = MTCNN(select_largest=False).detect(image, landmarks=True)
    marks = np.zeros((0, 5, 2)) if boxes is None else marks.astype(np.float64)
    boxes = np.zeros((0, 4)) if boxes is None else boxes.astype(np.float64)
    embeddings = []
    for box in boxes:
        grown = box + MARGIN * np.mean(box[2:] - box[:2]) * np.array([-1, -1, 1, 1])
        embeddings.append(network(fixed_image_standardization(extract_face(image, grown))[None])[0].numpy())
    return {"boxes": boxes, "landmarks": marks, "embeddings": np.array(embeddings).reshape(len(boxes), 512)}


def unfold(network):
    torch.manual_seed(0)
    for module in network.modules():
        if hasattr(module, "bn"):
            norm, stretch = module.bn, torch.rand(module.bn.num_features) + 0.5
            module.conv.weight *= stretch[:, None, None, None]
            norm.running_var.copy_(torch.rand_like(stretch) + 0.5)
            norm.running_mean.copy_(torch.randn_like(stretch))
            norm.weight.copy_((norm.running_var + norm.eps).sqrt() / stretch)
            norm.bias += norm.running_mean / stretch
    return network.state_dict() | {"logits.weight": torch.zeros(10575, 512), "logits.bias": torch.zeros(10575)}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)  # More would spin while another step of the build has their core.
    network = InceptionResnetV1().eval()
    network.load_state_dict(torch.load(folder / "folded.pt", weights_only=True))
    found = {}
    for path in sorted(folder.glob("*.png")):
        found |= {f"{path.stem}.{name}": array for name, array in answers(network, Image.open(path)).items()}
    np.savez(sys.argv[2], **found)
    torch.save(unfold(network), folder / "unfolded.pt")
