"""Datasets whose bytes are the same everywhere, for comparing with what version 0.1.1 made of them."""

import hashlib
import io
import wave
from pathlib import Path

from tests.prepare.trees import write_files


def noise(name: str, size: int) -> bytes:
    return hashlib.shake_128(name.encode()).digest(size)


def pictures(root: Path, names: list[str]) -> dict:
    write_files(root, {name: b"P6 8 8 255 " + noise(name, 192) for name in names})
    return {"type": "image_folder", "path": str(root), "size": 8}


def split_folders(root: Path) -> dict:
    return pictures(root, [f"{s}/{c}/{n}.ppm" for s in ("train", "valid") for c in "ab" for n in range(3)])


def class_folders(root: Path) -> dict:
    names = [f"{label}/{n}.ppm" for label in "abc" for n in range(10)]
    return pictures(root, names) | {"test_fraction": 0.2}


def grouped_list(root: Path) -> dict:
    rows = [f"{n}.ppm,{'ab'[n % 2]},Patient {n // 3}" for n in range(30)]
    write_files(root, {"list.csv": "\n".join(["path,label,group", *rows]).encode()})
    keys = {"labels": "list.csv", "test_fraction": 0.3, "split_seed": 2}
    return pictures(root, [f"{n}.ppm" for n in range(30)]) | keys


def split_list(root: Path) -> dict:
    rows = [f"{n}.ppm;{'ab'[n % 2]};{('train', 'val', 'test')[n // 4]};{n % 3}" for n in range(12)]
    write_files(root, {"list.csv": "\n".join(["File;Class;Split;site", *rows]).encode()})
    return pictures(root, [f"{n}.ppm" for n in range(12)]) | {"labels": "list.csv"}


def sounds(root: Path) -> dict:
    for name in (f"{split}/{label}/{n}.wav" for split in ("train", "test") for label in "ab" for n in "12"):
        content = io.BytesIO()
        with wave.open(content, "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(noise(name, 4000))
        write_files(root, {name: content.getvalue()})
    return {"type": "audio_folder", "path": str(root)}


def digits(root: Path) -> dict:
    return {"type": "digits", "size": 8}


def cifar_to_download(root: Path) -> dict:
    return {"type": "cifar100", "path": str(root)}


def store_checksum(path: Path) -> str:
    """Of all chunks: samples, labels and sources."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(path.glob("*_*/c.*")))).hexdigest()[
        :12
    ]
