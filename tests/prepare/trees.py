"""Small datasets in the real layouts. Each builder returns the dataset's keys for a config.

The classes can be learnt: an image's class sets its colour, and a clip's class its pitch.
"""

import hashlib
import io
import json
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

CIFAR_CLASSES = ["apple", "bear", "cloud"]
WNIDS = ["n01440764", "n02102040", "n03000684"]
# As in the real devkit, the class numbers are not in the order of the wnids.
DEVKIT_NUMBERS = {"n01440764": 3, "n02102040": 1, "n03000684": 2}
SCENES = ["airport", "metro", "park"]
DCASE = "TAU-urban-acoustic-scenes-2020-mobile-development"


def picture(label: int, seed: int, height: int = 32, width: int = 32) -> np.ndarray:
    pixels = np.random.default_rng([label, seed]).integers(0, 128, (height, width, 3), np.uint8)
    pixels[..., label % 3] += 127
    return pixels


def encoded(pixels: np.ndarray, kind: str = "PNG") -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def clip(label: int, seed: int, seconds: float = 0.5, rate: int = 44_100) -> bytes:
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng([label, seed]).normal(0, 0.02, len(time))
    file = io.BytesIO()
    soundfile.write(
        file, 0.3 * np.sin(2 * np.pi * 440 * (label + 1) * time) + noise, rate, "PCM_24", format="WAV"
    )
    return file.getvalue()


def write_files(root: Path, files: dict[str, bytes]) -> Path:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def image_folder(root: Path, names: list[str], size: int = 8) -> dict:
    """A different picture under each name."""
    write_files(root, {name: encoded(picture(0, seed, size, size)) for seed, name in enumerate(names)})
    return {"type": "image_folder", "path": str(root), "size": size}


def cifar_samples(train: int = 8, test: int = 4) -> dict[str, list[tuple[str, int, np.ndarray]]]:
    """By split: file name, label and pixels. The counts are per class, here and below."""
    numbers = {"train": range(3 * train), "test": range(1000, 1000 + 3 * test)}
    return {split: [(f"s_{n:06}.png", n % 3, picture(n % 3, n)) for n in numbers[split]] for split in numbers}


def cifar_folders(root: Path, train: int = 8, test: int = 4) -> dict:
    for split, samples in cifar_samples(train, test).items():
        write_files(root / split, {f"{CIFAR_CLASSES[y]}/{name}": encoded(x) for name, y, x in samples})
    return {"type": "cifar100", "path": str(root)}


def cifar_unpacked(root: Path, train: int = 8, test: int = 4) -> dict:
    files = _cifar_pickles(train, test)
    write_files(root, files)
    checksums = {Path(name).name: md5(content) for name, content in files.items()}
    return {"type": "cifar100", "path": str(root), "checksums": checksums}


def cifar_archive(root: Path, train: int = 8, test: int = 4) -> dict:
    """To test its download, serve `root`, and set `url` to the server and `path` to another folder."""
    files = {"cifar-100-python.tar.gz": tar(_cifar_pickles(train, test), "w:gz")}
    write_files(root, files)
    return {"type": "cifar100", "path": str(root), "checksums": {n: md5(c) for n, c in files.items()}}


def cifar_parquet(root: Path, train: int = 8, test: int = 4) -> dict:
    import pyarrow
    from pyarrow.parquet import write_table

    about = {"info": {"features": {"fine_label": {"names": CIFAR_CLASSES, "_type": "ClassLabel"}}}}
    (root / "cifar100").mkdir(parents=True)
    for split, samples in cifar_samples(train, test).items():
        rows = [{"img": {"bytes": encoded(x), "path": None}, "fine_label": y} for _, y, x in samples]
        table = pyarrow.Table.from_pylist(rows, metadata={"huggingface": json.dumps(about)})
        write_table(table, root / "cifar100" / f"{split}-00000-of-00001.parquet")
    return {"type": "cifar100", "path": str(root)}


def imagenet_folders(root: Path, train: int = 8, val: int = 4) -> dict:
    write_files(root / "train", _imagenet_train(train))
    write_files(root / "val", {f"{wnid}/{name}": jpeg for name, wnid, jpeg in _imagenet_val(val)})
    return {"type": "imagenet", "path": str(root)}


def imagenet_tars(root: Path, train: int = 8, val: int = 4) -> dict:
    from scipy.io import savemat

    images, validation = _imagenet_train(train), _imagenet_val(val)
    inner = {
        f"{wnid}.tar": tar({Path(n).name: jpeg for n, jpeg in reversed(images.items()) if n.startswith(wnid)})
        for wnid in WNIDS
    }
    synsets = [(number, wnid) for wnid, number in DEVKIT_NUMBERS.items()]
    meta = io.BytesIO()
    savemat(meta, {"synsets": np.array(synsets, [("ILSVRC2012_ID", object), ("WNID", object)])})
    truth = "".join(f"{DEVKIT_NUMBERS[wnid]}\n" for _, wnid, _ in validation)
    devkit = {
        "ILSVRC2012_devkit_t12/data/meta.mat": meta.getvalue(),
        "ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt": truth.encode(),
    }
    files = {
        "ILSVRC2012_img_train.tar": tar(inner),
        "ILSVRC2012_img_val.tar": tar({name: jpeg for name, _, jpeg in reversed(validation)}),
        "ILSVRC2012_devkit_t12.tar.gz": tar(devkit, "w:gz"),
    }
    return {"type": "imagenet", "path": str(write_files(root, files))}


def imagenet_kaggle(root: Path, train: int = 8, val: int = 4) -> dict:
    images, validation = root / "ILSVRC/Data/CLS-LOC", _imagenet_val(val)
    write_files(images / "train", _imagenet_train(train))
    write_files(images / "val", {name: jpeg for name, _, jpeg in validation})
    write_files(images / "test", {"ILSVRC2012_test_00000001.JPEG": encoded(picture(0, 0), "JPEG")})
    rows = [f"{Path(name).stem},{wnid} 1 2 9 9 {wnid} 3 4 8 8 \n" for name, wnid, _ in reversed(validation)]
    (root / "LOC_val_solution.csv").write_text("ImageId,PredictionString\n" + "".join(rows))
    return {"type": "imagenet", "path": str(root)}


def dcase_unpacked(root: Path, train: int = 8, test: int = 4) -> dict:
    return _dcase_keys(write_files(root, _dcase_files(train, test)))


def dcase_zips(root: Path, train: int = 8, test: int = 4) -> dict:
    """Its download is tested as that of `cifar_archive` is."""
    files = _dcase_files(train, test)
    clips = [name for name in files if name.endswith(".wav")]
    parts = {
        "meta": [name for name in files if name not in clips],
        "audio.1": clips[::2],
        "audio.2": clips[1::2],
    }
    root.mkdir(parents=True, exist_ok=True)
    for part, names in parts.items():
        with zipfile.ZipFile(root / f"{DCASE}.{part}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, files[name])
    checksums = {file.name: md5(file.read_bytes()) for file in sorted(root.glob("*.zip"))}
    return _dcase_keys(root) | {"checksums": checksums}


def md5(content: bytes) -> str:
    return hashlib.md5(content).hexdigest()


def tar(files: dict[str, bytes], mode: str = "w") -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def _cifar_pickles(train: int, test: int) -> dict[str, bytes]:
    batches = {"meta": {"fine_label_names": CIFAR_CLASSES}}
    for split, samples in cifar_samples(train, test).items():
        names, labels, images = zip(*samples, strict=True)
        planes = np.stack(images).transpose(0, 3, 1, 2).reshape(len(images), 3072)
        batches[split] = {"data": planes, "fine_labels": list(labels), "filenames": list(names)}
    return {f"cifar-100-python/{name}": pickle.dumps(batch, 2) for name, batch in batches.items()}


def _photo(label: int, seed: int) -> bytes:
    return encoded(picture(label, seed, 40 + seed % 7 * 4, 40 + seed % 5 * 6), "JPEG")


def _imagenet_train(count: int) -> dict[str, bytes]:
    return {f"{w}/{w}_{n}.JPEG": _photo(label, n) for label, w in enumerate(WNIDS) for n in range(count)}


def _imagenet_val(count: int) -> list[tuple[str, str, bytes]]:
    numbers = range(1, 3 * count + 1)
    return [(f"ILSVRC2012_val_{n:08}.JPEG", WNIDS[n % 3], _photo(n % 3, 1000 + n)) for n in numbers]


def _dcase_files(train: int, test: int) -> dict[str, bytes]:
    # As in the release, the last clips belong to neither split.
    scenes = [SCENES[n % 3] for n in range(3 * (train + test + 1))]
    names = [f"audio/{scene}-lisbon-{n}-{40000 + n}-a.wav" for n, scene in enumerate(scenes)]
    rows = [f"{name}\t{scene}" for name, scene in zip(names, scenes, strict=True)]
    header, evaluate = "filename\tscene_label", slice(3 * train, -3)
    lists = {
        "meta.csv": "\n".join([header, *rows, ""]),
        "evaluation_setup/fold1_train.csv": "\r\n".join([header, *rows[: 3 * train], ""]),
        "evaluation_setup/fold1_evaluate.csv": "\n".join([header, *rows[evaluate]]),
        "evaluation_setup/fold1_test.csv": "\n".join(["filename", *names[evaluate], ""]),
    }
    files = {name: text.encode() for name, text in lists.items()}
    files |= {name: clip(n % 3, n) for n, name in enumerate(names)}
    return {f"{DCASE}/{name}": content for name, content in files.items()}


def _dcase_keys(root: Path) -> dict:
    """Scaled down to spectrograms of 32×32."""
    features = {"sample_rate": 8000, "seconds": 0.5, "n_fft": 256, "hop": 128, "mels": 32}
    return {"type": "dcase2020", "path": str(root), **features}
