"""A MiniFASNet, layer by layer in float64, with nothing folded or padded."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Reference:
    def __init__(self, weights):
        self.weights, self.unread = weights, {name for name in weights if "num_batches" not in name}

    def chance_of_live(self, planes):
        x = self._block(self._block(planes.astype(float), "conv1", 2, 1), "conv2_dw", 1, 1)
        for halving, stage, count in (("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2)):
            x = self._depthwise(x, halving, 2)
            for name in (f"{stage}.model.{number}" for number in range(count)):
                x = x + self._excited(self._depthwise(x, name, 1), f"{name}.se_module")
        x = self._block(self._block(x, "conv_6_sep"), "conv_6_dw", is_linear=True).ravel()
        logits = self._read("prob.weight") @ self._normed(self._read("linear.weight") @ x, "bn")
        return np.exp(logits[1]) / np.exp(logits).sum()

    def _read(self, name):
        self.unread.discard(name)
        return self.weights[name].astype(float)

    def _depthwise(self, x, name, stride):
        x = self._block(self._block(x, f"{name}.conv"), f"{name}.conv_dw", stride, 1)
        return self._block(x, f"{name}.project", is_linear=True)

    def _excited(self, x, name):
        if f"{name}.fc1.weight" not in self.weights:
            return x
        gate = self._normed(self._read(f"{name}.fc1.weight")[..., 0, 0] @ x.mean((1, 2)), f"{name}.bn1").clip(0)
        gate = self._normed(self._read(f"{name}.fc2.weight")[..., 0, 0] @ gate, f"{name}.bn2")
        return x / (1 + np.exp(-gate))[:, None, None]

    def _block(self, x, name, stride=1, padding=0, *, is_linear=False):
        kernel, padded = self._read(f"{name}.conv.weight"), np.pad(x, [(0, 0), (padding,) * 2, (padding,) * 2])
        windows = sliding_window_view(padded, kernel.shape[2:], (1, 2))[:, ::stride, ::stride]
        if kernel.shape[1] == len(x):
            x = np.einsum("cyxij,ocij->oyx", windows, kernel, optimize=True)
        else:
            x = np.einsum("cyxij,cij->cyx", windows, kernel[:, 0])
        x = self._normed(x, f"{name}.bn")
        return x if is_linear else np.where(x > 0, x, x * self._read(f"{name}.prelu.weight")[:, None, None])

    def _normed(self, x, name):
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, gain, bias = (self._read(f"{name}.{part}") for part in parts)
        return ((x.T - mean) / np.sqrt(variance + 1e-5) * gain + bias).T
