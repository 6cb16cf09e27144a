"""Building a pool, and shuffled batches from it, at 32×32."""

import contextlib
import io
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zarr

import augworth
from augworth.pool.builder import PoolBuilder
from augworth.pool.layout import PoolSpec, PoolTask
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.store.base import BaseStore
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.data import base_store, crops
from benchmarks.render import ops_of
from benchmarks.timing import OURS, Row, in_scratch, race

SAMPLES, BATCH = 50_000, 256


def build(base: BaseStore, path: Path, variants: int, op: str = "classic") -> int:
    spec = PoolSpec(
        data="", shape=base.attributes.form.view, augmentation=AugmentationSpec.of(ops_of(op), "cpu", "cpu")
    )
    task = PoolTask(path=path, base=base.path, spec=spec, seed=0, variants=variants, stored=variants)
    with Renderer("cpu", budget=2**28) as renderer:
        PoolBuilder(task, renderer).fill()
    return variants * base.attributes.facts.sizes["train"]


def _drain(batches: Iterable[Any]) -> int:
    # Anew each time, as FFCV sets torch's threads to its own worker count, for everyone.
    torch.set_num_threads(os.cpu_count() or 1)
    return sum(len(batch[0]) for batch in batches)


def rows(bench: Bench) -> Iterator[Row]:
    scratch, rounds = bench.scratch, bench.rounds
    x = crops(SAMPLES, (32, 32, 3))
    base = base_store(scratch / "pools-base", x)
    torch.set_num_threads(1)

    def with_zarr(name: str) -> Callable[[Path], float]:
        render = peers.image_peers("classic", x, 250)[name]

        def work(path: Path) -> float:
            array = zarr.create_array(
                path, shape=x.shape, chunks=(5000, 32, 32, 3), dtype="u1", compressors=None
            )
            for start in range(0, 10_000, 5000):
                parts = [np.array(render(slice(at, at + 250))) for at in range(start, start + 5000, 250)]
                block = np.concatenate(parts)
                array[start : start + 5000] = block if name == "DALI" else block.transpose(0, 2, 3, 1)
            return 10_000

        return in_scratch(scratch, work)

    builders = {f"{name} and Zarr": with_zarr(name) for name in ("Kornia", "DALI")}
    builders[OURS] = in_scratch(scratch, lambda path: build(base, path, 1))
    yield Row("building a pool of classic", 2, race(builders, rounds))

    build(base, path := scratch / "warm.zarr", 1)
    pool, epochs = augworth.open_pool(path), itertools.count()
    ours = {OURS: lambda: _drain(pool.batches(BATCH, next(epochs)))}
    images, labels = torch.from_numpy(pool.x[0]), torch.from_numpy(pool.label)

    def from_memory() -> float:
        batches = torch.randperm(SAMPLES).split(BATCH)
        return _drain((images.index_select(0, rows), labels.index_select(0, rows)) for rows in batches)

    rates = race(ours | {"`index_select` from memory": from_memory}, rounds, 0.3)
    yield Row("shuffled batches of 256, warm, against no loader at all", 0.7, rates)
    readers = ours | _readers(scratch, pool.x[0], pool.label)
    yield Row("shuffled batches of 256, warm", 2, race(readers, rounds, 0.3))
    yield _cold(scratch, x, rounds)


def _readers(scratch: Path, x: np.ndarray, labels: np.ndarray) -> dict[str, Callable[[], float]]:
    """Each at the worker count that suits it best."""
    samples = list(zip(x, labels.tolist(), strict=True))
    tensors = torch.utils.data.TensorDataset(torch.from_numpy(x), torch.from_numpy(labels))
    loaders: dict[str, list[Any]] = {
        "DataLoader": [torch.utils.data.DataLoader(tensors, BATCH, shuffle=True)]
    }
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        import litdata
        from litdata.streaming import Cache

        cache = Cache(str(scratch / "litdata"), chunk_bytes="64MB")
        for row, sample in enumerate(samples):
            cache[row] = sample
        cache.done()
        cache.merge()
        loaders["LitData"] = [
            litdata.StreamingDataLoader(
                litdata.StreamingDataset(str(scratch / "litdata"), shuffle=True), batch_size=BATCH
            )
        ]
        from ffcv import DatasetWriter, Loader, fields, transforms
        from ffcv.fields import decoders
        from ffcv.loader import OrderOption

        file = str(scratch / "pool.beton")
        DatasetWriter(
            file, {"x": fields.RGBImageField("raw"), "y": fields.IntField()}, num_workers=1
        ).from_indexed_dataset(samples)
        steps = {
            "x": [decoders.SimpleRGBImageDecoder(), transforms.ToTensor()],
            "y": [decoders.IntDecoder(), transforms.ToTensor()],
        }
        loaders["FFCV"] = [
            Loader(file, BATCH, workers, order=OrderOption.RANDOM, pipelines=steps, drop_last=False)
            for workers in (1, os.cpu_count())
        ]
    readers = {}
    for name, options in loaders.items():
        tried = {str(n): lambda loader=loader: _drain(loader) for n, loader in enumerate(options)}
        trial = race(tried, 1) if len(tried) > 1 else {"0": [0]}
        readers[name] = tried[max(trial, key=trial.__getitem__)]
    return readers


def _cold(scratch: Path, x: np.ndarray, rounds: int) -> Row:
    """The files are dropped from the page cache before each pass, and the pool is larger than its cache."""
    base = base_store(scratch / "cold-base", x, repeats=16)
    samples = build(base, path := scratch / "cold.zarr", 1, "flip")
    shutil.rmtree(base.path)
    files, buffer = sorted(path.glob("x/c.*")), bytearray(2**24)
    os.sync()

    def cold(read: Callable[[], object]) -> Callable[[], float]:
        def work() -> float:
            for file in files:
                with file.open("rb") as opened:
                    os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            read()
            return samples

        return work

    def sequential() -> None:
        for file in files:
            with file.open("rb", buffering=0) as opened:
                while opened.readinto(buffer):
                    pass

    contenders = {
        OURS: cold(lambda: _drain(augworth.open_pool(path).batches(BATCH))),
        "a plain read": cold(sequential),
    }
    return Row("shuffled batches of a 2.5 GB pool, from disk", 0.7, race(contenders, rounds))
