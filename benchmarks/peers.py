"""Each op as the peers spell it: functions from a uint8 batch to a uint8 batch, in the layout each prefers."""

from collections.abc import Callable
from typing import Any

import albumentations as A
import cv2
import kornia.augmentation as K
import numpy as np
import torch
from nvidia.dali import fn, pipeline_def
from nvidia.dali.auto_aug.rand_augment import rand_augment
from nvidia.dali.auto_aug.trivial_augment import trivial_augment_wide
from nvidia.dali.types import DALIDataType, DALIInterpType
from PIL import Image
from torchaudio import transforms as audio
from torchvision.transforms import InterpolationMode, v2

JITTER = (0.4, 0.4, 0.4, 0.1)
CLASSIC = ("flip", "rotate", "color_jitter")
POLICIES = ("trivial_augment", "rand_augment")
PER_BATCH = "torchvision, one draw for the whole batch"

Peer = Callable[[slice], Any]


def _parts(op: str) -> tuple[str, ...]:
    return CLASSIC if op == "classic" else (op,)


def torchvision_transform(op: str, side: int) -> Any:
    known = {
        "flip": v2.RandomHorizontalFlip(),
        "rotate": v2.RandomRotation(15, InterpolationMode.BILINEAR),
        "translate": v2.RandomCrop(side, padding=side // 8),
        "random_resized_crop": v2.RandomResizedCrop(side, antialias=False),
        "color_jitter": v2.ColorJitter(*JITTER),
        "cutout": v2.RandomErasing(1, (1 / 16, 1 / 16), (1, 1), 120),
        "gaussian_noise": v2.GaussianNoise(0, 0.1),
        "mixup": v2.MixUp(num_classes=10),
        "sample_pairing": v2.MixUp(num_classes=10),
        "cutmix": v2.CutMix(num_classes=10),
        "trivial_augment": v2.TrivialAugmentWide(),
        "rand_augment": v2.RandAugment(),
    }
    return v2.Compose([known[part] for part in CLASSIC]) if op == "classic" else known.get(op)


def _albumentations_edit(degrees: float, shear_degrees: float, pixels: int, change: float) -> Any:
    """It has neither policy, so this picks one of its nearest equivalents of the 14 edits."""
    shear, shift, still = (-shear_degrees, shear_degrees), (-pixels, pixels), (0, 0)
    moves = [{"shear": {"x": shear, "y": still}}, {"shear": {"x": still, "y": shear}}]
    moves += [{"translate_px": {"x": shift, "y": still}}, {"translate_px": {"x": still, "y": shift}}]
    edits = [
        A.Affine(**move, interpolation=cv2.INTER_NEAREST, p=1)
        for move in [*moves, {"rotate": (-degrees, degrees)}]
    ]
    edits += [A.RandomBrightnessContrast(change, 0, p=1), A.RandomBrightnessContrast(0, change, p=1)]
    edits += [A.ColorJitter(0, 0, change, 0, p=1), A.Sharpen(p=1), A.Posterize((2, 7), p=1), A.Solarize(p=1)]
    return A.OneOf([*edits, A.AutoContrast(p=1), A.Equalize(p=1), A.NoOp(p=1)], p=1)


def albumentations_transform(op: str, side: int) -> Any:
    hole, noise = (side // 4, side // 4), {"ranges": [(-0.1, 0.1)]}
    known = {
        "flip": [A.HorizontalFlip()],
        "rotate": [A.Rotate(15, p=1)],
        "translate": [A.Pad(side // 8), A.RandomCrop(side, side)],
        "random_resized_crop": [A.RandomResizedCrop((side, side))],
        "color_jitter": [A.ColorJitter(*JITTER, p=1)],
        "cutout": [A.CoarseDropout((1, 1), hole, hole, 120, p=1)],
        "gaussian_noise": [A.GaussNoise((0.1, 0.1), p=1)],
        "uniform_noise": [A.AdditiveNoise("uniform", "per_pixel", noise, p=1)],
        "trivial_augment": [_albumentations_edit(135, 44, 32, 0.99)],
        "rand_augment": [_albumentations_edit(9, 5, side // 7, 0.27)] * 2,
    }
    return (
        A.Compose([step for part in _parts(op) for step in known[part]]) if _parts(op)[0] in known else None
    )


def kornia_transform(op: str, side: int) -> Any:
    known = {
        "flip": K.RandomHorizontalFlip(),
        "rotate": K.RandomRotation(15, p=1),
        "translate": K.RandomCrop((side, side), padding=side // 8),
        "random_resized_crop": K.RandomResizedCrop((side, side)),
        "color_jitter": K.ColorJitter(*JITTER, p=1),
        "cutout": K.RandomErasing((1 / 16, 1 / 16), (1, 1), 0.5, p=1),
        "gaussian_noise": K.RandomGaussianNoise(0, 0.1, p=1),
        "mixup": K.RandomMixUpV2(p=1),
        "sample_pairing": K.RandomMixUpV2((0.5, 0.5), p=1),
        "cutmix": K.RandomCutMixV2(p=1),
        "trivial_augment": K.auto.TrivialAugment(),
        "rand_augment": K.auto.RandAugment(2, 9),
    }
    return torch.nn.Sequential(*(known[part] for part in _parts(op))) if _parts(op)[0] in known else None


def _dali(op: str, x: np.ndarray, batch: int, device: str) -> Peer | None:
    side, gpu = x.shape[1], device == "cuda"
    nearest = {"interp_type": DALIInterpType.INTERP_NN, "fill_value": 0}

    def uniform(low: float, high: float, **more: Any) -> Any:
        return fn.random.uniform(range=(low, high), **more)

    def jitter(images: Any) -> Any:
        factors = {name: uniform(0.6, 1.4) for name in ("brightness", "contrast", "saturation")}
        return fn.color_twist(images, hue=uniform(-36, 36), **factors)

    def shift(images: Any) -> Any:
        matrix = fn.transforms.translation(offset=uniform(-side / 8, side / 8, shape=[2]))
        return fn.warp_affine(images, matrix=matrix, fill_value=0)

    known = {
        "flip": lambda images: fn.flip(images, horizontal=fn.random.coin_flip()),
        "rotate": lambda images: fn.rotate(images, angle=uniform(-15, 15), keep_size=True, fill_value=0),
        "translate": shift,
        "random_resized_crop": lambda images: fn.random_resized_crop(images, size=side, antialias=False),
        "color_jitter": jitter,
        "cutout": lambda images: fn.erase(images, anchor=uniform(0, side, shape=[2]), shape=[side // 4] * 2),
        "gaussian_noise": lambda images: fn.noise.gaussian(images, stddev=25.5),
        "trivial_augment": lambda images: trivial_augment_wide(images, **nearest),
        "rand_augment": lambda images: rand_augment(images, 2, 9, shape=x.shape[1:], **nearest),
    }
    # Its colour operator writes past the end of a grey image.
    if _parts(op)[0] not in known or ("color_jitter" in _parts(op) and x.shape[3] == 1):
        return None

    @pipeline_def(
        batch_size=batch,
        num_threads=4 if gpu else 1,
        device_id=0 if gpu else None,
        prefetch_queue_depth=1,
        enable_conditionals=op in POLICIES,
    )
    def graph() -> Any:
        where = "gpu" if gpu else "cpu"
        images = fn.external_source(
            name="x", layout="HWC", dtype=DALIDataType.UINT8, device=where, no_copy=True
        )
        for part in _parts(op):
            images = known[part](images)
        return images

    pipeline, source = graph(), torch.from_numpy(x).cuda() if gpu else x
    return lambda rows: pipeline.run(x=source[rows])[0].as_tensor()


def image_peers(op: str, x: np.ndarray, batch: int, device: str = "cpu") -> dict[str, Peer]:
    side, planes = x.shape[1], torch.from_numpy(x).permute(0, 3, 1, 2).contiguous().to(device)
    labels = torch.arange(batch, device=device) % 10
    vision, album, kornia = (
        make(op, side) for make in (torchvision_transform, albumentations_transform, kornia_transform)
    )

    def mixed(images: torch.Tensor) -> torch.Tensor:
        return vision(images if op == "cutmix" else images.float(), labels[: len(images)])[0].byte()

    peers: dict[str, Peer | None] = {"DALI": _dali(op, x, batch, device)}
    if isinstance(vision, v2.MixUp | v2.CutMix):
        # It draws once per call, so a pair at a time is the nearest that it comes to a draw per sample.
        peers["torchvision"] = lambda rows: torch.cat([mixed(pair) for pair in planes[rows].split(2)])
        peers[PER_BATCH] = lambda rows: mixed(planes[rows])
    elif vision:
        peers["torchvision"] = lambda rows: torch.stack([vision(image) for image in planes[rows]])
    if op in POLICIES and device == "cpu":
        pictures = [Image.fromarray(image) for image in x]
        peers["torchvision on Pillow"] = lambda rows: np.stack(
            [vision(picture) for picture in pictures[rows]]
        )
    if album and device == "cpu":
        peers["Albumentations"] = lambda rows: np.stack([album(image=image)["image"] for image in x[rows]])
    if kornia:
        peers["Kornia"] = lambda rows: kornia(planes[rows] / 255).mul_(255).clamp_(0, 255).byte()
    return {name: peer for name, peer in peers.items() if peer}


def spectrogram_peers(op: str, x: np.ndarray, device: str = "cpu") -> dict[str, Peer]:
    planes = torch.from_numpy(x).permute(0, 3, 1, 2).contiguous().to(device)
    if op == "spec_augment":
        batched = audio.SpecAugment(1, 100, 1, 27, iid_masks=True, zero_masking=True)
        single = torch.nn.Sequential(audio.FrequencyMasking(27), audio.TimeMasking(100))
        return {
            "torchaudio, batched": lambda rows: batched(planes[rows]),
            "torchaudio, per sample": lambda rows: torch.stack([single(one) for one in planes[rows]]),
        }
    if op == "time_roll":
        return {
            "torch.roll": lambda rows: torch.stack(
                [one.roll(int(torch.randint(-50, 51, ())), -1) for one in planes[rows]]
            )
        }
    mix = K.RandomMixUpV2(p=1)
    return {"Kornia": lambda rows: mix(planes[rows])}
