"""Transforms as people paste them from their own scripts, sound ones and mistaken ones."""

import os
import random
import sys

import albumentations as A
import kornia.augmentation as K
import numpy as np
import torch
from albumentations.pytorch import ToTensorV2
from torch import nn
from torchvision import transforms as T
from torchvision.transforms import v2

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Each of these mirrors every image.
v1_compose = T.Compose([T.RandomHorizontalFlip(1), T.ToTensor(), T.Normalize(MEAN, STD)])
v1_from_array = T.Compose([T.ToPILImage(), T.RandomHorizontalFlip(1), T.ToTensor()])
v1_on_floats = nn.Sequential(T.RandomHorizontalFlip(1), T.Normalize(MEAN, STD))
v2_compose = v2.Compose(
    [v2.ToImage(), v2.RandomHorizontalFlip(1), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
)
v2_unscaled = v2.Compose([v2.RandomHorizontalFlip(1), v2.ToDtype(torch.float32), v2.Normalize([120], [60])])
album_compose = A.Compose([A.HorizontalFlip(p=1), A.Normalize(), ToTensorV2()])
album_floats = A.Compose([A.ToFloat(), A.HorizontalFlip(p=1)])
kornia_chain = K.AugmentationSequential(K.RandomHorizontalFlip(p=1), K.Normalize(MEAN, STD))


class KorniaModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.transforms = nn.Sequential(K.RandomHorizontalFlip(p=1))

    def forward(self, x):
        return self.transforms(x)


def factory():
    return album_compose


def factory_with_default(train=True):
    return v1_compose if train else T.ToTensor()


def returns_dict(image):
    return A.HorizontalFlip(p=1)(image=image)


def any_arguments(*images):
    return images[0][:, ::-1]


training = T.Compose(
    [T.RandomResizedCrop((16, 20)), T.RandAugment(), T.ToTensor(), T.Normalize(MEAN, STD), T.RandomErasing()]
)
two_flips = A.Compose([A.HorizontalFlip(), A.VerticalFlip()])
SET_ORDER = list({"flip", "invert", "dark", "roll", "same", "blur", "grey"})
AT_IMPORT = np.random.randint(256), int(torch.randint(256, ()))  # noqa: NPY002


def wrapped(image):
    return two_flips(image=image)["image"]


def built_at_each_call(image):
    if random.random() < 0.5:
        image = image[::-1]
    return A.HorizontalFlip()(image=image)["image"]


def state_at_import(image):
    return np.resize(np.uint8([*AT_IMPORT, *b"".join(name.encode() for name in SET_ORDER)]), image.shape)


def invert_floats(image):
    return 1 - image


def uses_kornia(image):
    return K.RandomRotation(10, p=1, keepdim=True)(image)


def blank(sample):
    return np.zeros_like(sample)


def pure_noise(sample):
    return (np.random.rand(*sample.shape) * (255 if sample.dtype == np.uint8 else 1)).astype(sample.dtype)  # noqa: NPY002


def sign(sample):
    return (sample > 0).astype(sample.dtype)


def fade(image):
    return (image * random.random()).astype(np.uint8)


loud_noise = T.Compose([T.ToTensor(), T.Lambda(lambda x: x + torch.randn_like(x))])

# The rest are mistakes.
rescaled = T.Compose([T.ToTensor(), T.Lambda(lambda x: 2 * x - 1)])
kornia_mix = K.AugmentationSequential(K.RandomMixUpV2(p=1))
bare_list = [T.RandomHorizontalFlip()]
own_generator = np.random.default_rng(0)


def rarely_unseeded(image):
    return image[::-1] if own_generator.random() < 0.1 else image


def wraps_normalize(image):
    return album_compose(image=image)["image"]


def forgets_type(image):
    return image * 0.9


def clips_to_one(sample):
    return np.clip(sample * 1.1, 0, 1).astype(sample.dtype)


def casts_unit_floats(image):
    return (image / 255).astype(np.uint8)


def clips_to_bytes(sample):
    return np.clip(sample + 0.1, 0, 255)


def wraps_around(sample):
    return (sample * 255).astype(np.int64).astype(np.uint8) / np.float32(255)


def logarithm(sample):
    with np.errstate(invalid="ignore"):
        return np.log(sample)


def needs_label(image, label):
    return image, label


def needs_size(size):
    return T.RandomCrop(8)


def two_pipelines():
    return {"train": v1_compose, "test": T.ToTensor()}


def returns_nothing(image):
    image[:] = 0


def exits(image):
    sys.exit(0)


def crashes(image):
    os._exit(0)


def has_a_bug(image):
    return np.reshape(image, (7, 7))  # the bug
