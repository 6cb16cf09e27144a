"""Samples as small pictures for the page."""

import base64
import io

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from augworth.report.figures.style import COLOURS
from augworth.store.records import Kind

# In pixels. A picture of at most the second size is stored exactly, as JPEG would smear it.
SIDE, EXACT_SIDE = 128, 64
MOST_CHANNELS = 3


def tiles(kind: Kind, samples: list[np.ndarray]) -> list[str]:
    """A data URL for each. They share one scale, so that a change of level shows."""
    if kind == "image":
        return [_url(Image.fromarray(each if each.shape[-1] == 3 else each[..., 0])) for each in samples]
    values = np.array(samples)
    axes = (0, 1) if kind == "series" else None
    scaled = (values - values.min(axes)) / np.maximum(np.ptp(values, axes), np.finfo(float).tiny)
    return [_url(_trace(each) if kind == "series" else _spectrogram(each)) for each in scaled]


def _spectrogram(sample: np.ndarray) -> Image.Image:
    return Image.fromarray(colormaps["magma"](sample[::-1, :, 0], bytes=True)[..., :3]).resize((SIDE, SIDE))


def _trace(sample: np.ndarray) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), "white")
    for channel, colour in zip(sample.T[:MOST_CHANNELS], COLOURS, strict=False):
        points = np.column_stack([np.linspace(0, 1, len(channel)), 1 - channel]) * (SIDE - 1)
        ImageDraw.Draw(image).line(points.ravel().tolist(), colour, width=2)
    return image


def _url(image: Image.Image) -> str:
    image.thumbnail((SIDE, SIDE))
    form = "png" if max(image.size) <= EXACT_SIDE else "jpeg"
    image.save(content := io.BytesIO(), form, quality=85)
    return f"data:image/{form};base64,{base64.b64encode(content.getvalue()).decode()}"
