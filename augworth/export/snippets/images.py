"""What scripts for images may need. An image is uint8, and (channel, height, width)."""

import math

import torch
from torch import Tensor
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

from augworth.export.snippets.common import integer, like, uniform


def resize_and_crop(image: Tensor, size: list[int]) -> Tensor:
    """Resizes the image until it just covers `size`, and keeps its centre."""
    (height, width), (rows, columns) = size, image.shape[-2:]
    covering = [max(rows * width // columns, height), max(columns * height // rows, width)]
    return F.center_crop(F.resize(image, covering), size)


def resize_and_pad(image: Tensor, size: list[int]) -> Tensor:
    """Resizes the image until it just fits into `size`, and pads it with black."""
    zoom = min(size[0] / image.shape[-2], size[1] / image.shape[-1])
    return F.center_crop(F.resize(image, [max(round(side * zoom), 1) for side in image.shape[-2:]]), size)


def color_jitter(image: Tensor, brightness: float, contrast: float, saturation: float, hue: float) -> Tensor:
    """Unlike v2.ColorJitter, it works in YIQ, keeps one order and clamps once."""
    to_yiq = torch.tensor([[0.299, 0.587, 0.114], [0.5959, -0.2746, -0.3213], [0.2115, -0.5227, 0.3112]])
    pixels = to_yiq @ image.expand(3, -1, -1).flatten(1).float()
    angle = 2 * math.pi * uniform(-hue, hue)
    turn = torch.tensor([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    pixels[1:] = uniform(1 - saturation, 1 + saturation) * turn @ pixels[1:]
    grey = torch.tensor([[pixels[0].mean()], [0], [0]])
    pixels = grey + uniform(1 - contrast, 1 + contrast) * (pixels - grey)
    pixels = uniform(1 - brightness, 1 + brightness) * to_yiq.inverse() @ pixels
    return like(pixels[: len(image)].view(image.shape), image)


def shear(image: Tensor, x: float = 0, y: float = 0) -> Tensor:
    angles = [math.degrees(math.atan(slope)) for slope in (x, y)]
    return F.affine(image, angle=0, translate=[0, 0], scale=1, shear=angles, center=[0, 0])


def shift(image: Tensor, x: float = 0, y: float = 0) -> Tensor:
    whole_pixels = [int(round(x, 4)), int(round(y, 4))]
    return F.affine(image, angle=0, translate=whole_pixels, scale=1, shear=[0, 0])


def flipped(matrix: Tensor, x: int, y: int) -> Tensor:
    return matrix @ torch.tensor([[x, 0, 0], [0, y, 0], [0, 0, 1.0]])


def rotated(matrix: Tensor, degrees: float) -> Tensor:
    angle = math.radians(uniform(-degrees, degrees))
    cos, sin = math.cos(angle), math.sin(angle)
    return matrix @ torch.tensor([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def translated(matrix: Tensor, pixels: int) -> Tensor:
    right, down = integer(-pixels, pixels), integer(-pixels, pixels)
    return matrix @ torch.tensor([[1, 0, right], [0, 1, down], [0, 0, 1.0]])


def cropped(
    matrix: Tensor, source: list[int], size: list[int], scale: list[float], ratio: list[float]
) -> Tensor:
    top, left, height, width = v2.RandomResizedCrop.get_params(torch.empty(1, *source), scale, ratio)
    crop = torch.eye(3)
    for axis, start, length, side, target in (
        (0, left, width, source[1], size[1]),
        (1, top, height, source[0], size[0]),
    ):
        # The outermost samples stay inside the image.
        inset = length / target / 2 - 0.5
        first, last = max(start + inset, 0), min(start + length - 1 - inset, side - 1)
        crop[axis, axis], crop[axis, 2] = (last - first) / max(target - 1, 1), (first + last - side + 1) / 2
    return matrix @ crop


def resample(image: Tensor, matrix: Tensor, size: list[int]) -> Tensor:
    """`matrix` maps the output's (x, y, 1) to the image's, both in pixels from the centre."""
    y, x = torch.meshgrid([torch.arange(side) - (side - 1) / 2 for side in size], indexing="ij")
    grid = torch.stack([x, y, torch.ones(size)], -1) @ matrix[:2].T
    grid = 2 * grid / torch.tensor([image.shape[-1], image.shape[-2]])
    return like(
        torch.nn.functional.grid_sample(image[None].float(), grid[None], align_corners=False)[0], image
    )
