"""The layers: a 3D ResNet-10, the fusion of image and privileged regions, and the classifier on top."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from plainrule.models.pinet.settings import Settings


class Pass(NamedTuple):
    """What a network computed for a batch of scans."""

    logits: Tensor
    stages: list[Tensor]
    """Each stage's features: of the images and then, in PINet, of their privileged regions."""
    inconsistency: Tensor
    attention: Tensor | None = None
    """For each scan and each cell of the last stage, how much the fusion drew from it."""


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, 3, stride), nn.ReLU(), _convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if inputs == outputs else _convolution(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(self.residual(features) + self.shortcut(features))


class ResNet10(nn.Module):
    """With five halvings, the usual one. With fewer it drops the pooling first, and then the last stages' strides."""

    def __init__(self, width: int, halvings: int) -> None:
        super().__init__()
        pooled = halvings == 5
        self.stem = nn.Sequential(
            _convolution(1, width, 7 if halvings > 3 else 3, 2),
            nn.ReLU(),
            nn.MaxPool3d(3, 2, 1) if pooled else nn.Identity(),
        )
        steps = [2 if 0 < stage < halvings else 1 for stage in range(4)]
        widths = [width, width, 2 * width, 4 * width, 8 * width]
        self.blocks = nn.ModuleList(map(Block, widths, widths[1:], steps))
        self.strides = [2 ** (1 + pooled + steps[: stage + 1].count(2)) for stage in range(4)]
        """For each stage, the image voxels from one of its cells to the next."""

    def forward(self, images: Tensor) -> list[Tensor]:
        stages = [self.stem(images)]
        for block in self.blocks:
            stages.append(block(stages[-1]))
        return stages[1:]


class Network(nn.Module):
    """PINet if it is given `privileged`, each voxel's share in the chosen regions; otherwise the plain CNN."""

    privileged: Tensor | None

    def __init__(self, settings: Settings, privileged: Tensor | None) -> None:
        super().__init__()
        channels = 8 * settings.width
        self.backbone = ResNet10(settings.width, settings.halvings)
        self.projection = _perceptron(channels, channels)
        self.head = _perceptron(channels, 2)
        self.iterations = settings.iterations
        # The regions are no part of the weights, so that a network can be fine-tuned on others.
        self.register_buffer("privileged", privileged, persistent=False)

    def forward(self, images: Tensor) -> Pass:
        # One pass over both views keeps batch normalisation the same in training as afterwards.
        views = images if self.privileged is None else torch.cat([images, images * self.privileged])
        stages = self.backbone(views[:, None].contiguous(memory_format=torch.channels_last_3d))
        cells = stages[-1].flatten(2).mT
        if self.privileged is None:
            return Pass(self.head(self.projection(cells).mean(dim=1)), stages, cells.new_zeros(()))
        image, regions = cells.chunk(2)
        fused, attention = fuse(self.projection(image), image, regions, self.iterations)
        return Pass(self.head(fused.mean(dim=1)), stages, functional.l1_loss(image, regions), attention)


def fuse(query: Tensor, image: Tensor, regions: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """Iterate query = softmax(cosine(query, image)) regions. Each is scans by cells by channels.

    Also gives the length of what each cell of `regions` added to the query, summed over the iterations.
    """
    keys, weights = functional.normalize(image, dim=-1), []
    for _ in range(iterations):
        relevance = (functional.normalize(query, dim=-1) @ keys.mT).softmax(dim=-1)
        query = relevance @ regions
        weights.append(relevance.mean(dim=1))
    return query, (torch.stack(weights).sum(dim=0) * regions.norm(dim=-1)).detach()


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm3d(outputs))


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, inputs), nn.ReLU(), nn.Linear(inputs, outputs))
