"""The pyramid visualisation: a gradient map of each stage, and the fusion's attention, summed into one map.

The paper's Grad-CAM lights up where features are strong. Atrophy is as often seen by a feature of healthy tissue
falling silent, and Grad-CAM then points anywhere else. So each feature counts here by its difference from the
controls' mean, and by its own gradient instead of its channel's mean gradient.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from plainrule.models.additive.terms import Floats, Integers
from plainrule.models.pinet.network import Pass
from plainrule.models.pinet.training import Trainer, Volumes

ATTENTION_WEIGHT = 0.2
"""Of the whole map. The stages share the rest, each in proportion to its resolution."""


class Pyramid:
    """Explains a trained PINet's answers against what it sees in these controls."""

    def __init__(self, trainer: Trainer, volumes: Volumes, controls: Integers) -> None:
        self._trainer = trainer
        self._usual: list[Tensor | float] = [0.0] * 5
        with torch.no_grad():
            for images in trainer.for_inference(volumes, controls):
                layers = zip(self._usual, _layers(trainer.network(images)), strict=True)
                self._usual = [total + own.sum(dim=1, keepdim=True) / len(controls) for total, own in layers]

    def map_of(self, volumes: Volumes, rows: Integers) -> Floats:
        """What makes these scans, on average, look like patients': from 0 to at most 1, on the volumes' grid."""
        batches = [self._evidence(images) for images in self._trainer.for_inference(volumes, rows)]
        *stages, attention = (torch.stack(own).sum(dim=0) for own in zip(*batches, strict=True))
        strides, shape = self._trainer.network.backbone.strides, volumes.shape[1:]
        fineness = np.reciprocal(np.array(strides, float))
        weights = [*((1 - ATTENTION_WEIGHT) * fineness / fineness.sum()).tolist(), ATTENTION_WEIGHT]
        maps = zip([*map(functional.relu, stages), attention.abs()], [*strides, strides[-1]], weights, strict=True)
        whole = torch.stack([weight * enlarged(_to_peak(own), stride, shape) for own, stride, weight in maps]).sum(0)
        return np.asarray(_to_peak(whole).cpu().numpy(), np.float64)

    def _evidence(self, images: Tensor) -> list[Tensor]:
        """For each stage and for the attention, a value for each cell, summed over the scans and both views."""
        result = self._trainer.network(images)
        gradients = torch.autograd.grad((result.logits[:, 1] - result.logits[:, 0]).sum(), result.stages)
        slopes: list[Tensor | float] = [*(own.unflatten(0, (2, -1)) for own in gradients), 1.0]
        terms = zip(slopes, _layers(result), self._usual, strict=True)
        return [(slope * (own.detach() - usual)).sum(dim=(0, 1, 2)) for slope, own, usual in terms]


def enlarged(cells: Tensor, stride: int, shape: Sequence[int]) -> Tensor:
    """Cell i of a strided convolution is centred on voxel i × stride. Plain resizing would shift it by half a cell."""
    spanned = [(count - 1) * stride + 1 for count in cells.shape]
    voxels = functional.interpolate(cells[None, None], spanned, mode="trilinear", align_corners=True)
    beyond = [margin for size, span in zip(shape[::-1], spanned[::-1], strict=True) for margin in (0, size - span)]
    return functional.pad(voxels, beyond, mode="replicate")[0, 0]


def _layers(result: Pass) -> list[Tensor]:
    """The stages and then the attention, each as views by scans by channels by three axes."""
    assert result.attention is not None
    stages = [own.unflatten(0, (2, -1)) for own in result.stages]
    return [*stages, result.attention.reshape(1, -1, 1, *stages[-1].shape[3:])]


def _to_peak(values: Tensor) -> Tensor:
    return values / values.max().clamp(min=torch.finfo(values.dtype).tiny)
