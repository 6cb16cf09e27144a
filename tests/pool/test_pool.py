import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import xxhash
import zarr

import augworth
from augworth.errors import AugworthError, DamagedError
from augworth.pool import builder as pool_module
from augworth.pool.builder import PoolBuilder
from augworth.render.renderer import Renderer
from tests.stores import CLASSIC, flip_byte, make_base, make_pool, pool_task, render

OPS = [*CLASSIC, "mixup"]
DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "flipped": flip_byte,
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:-3]),
    "swapped": lambda file: shutil.copy(file.with_name(file.name.replace("c.1", "c.0")), file),
}


@pytest.fixture
def base(bases):
    return bases(block=5)


def rendered(base, k, ops=OPS):
    return np.stack([render(base, ops, variant=variant)[2] for variant in range(k)])


def augworth_command(*arguments):
    return subprocess.run([sys.executable, "-m", "augworth", *arguments], capture_output=True, text=True)


def test_a_pool_holds_the_variants_and_a_smaller_one_is_its_prefix(tmp_path, base):
    small, large = (zarr.open_group(make_pool(tmp_path / f"{k}.zarr", base, OPS, k)) for k in (2, 5))
    assert np.array_equal(large["x"][:], rendered(base, 5))
    for name, array in small.arrays():
        assert np.array_equal(array[:], large[name][: array.shape[0]])


def test_a_pool_grows_by_appending_and_never_shrinks(tmp_path, base):
    path = make_pool(tmp_path / "pool.zarr", base, OPS, 2)
    written = {file: file.stat().st_mtime_ns for file in path.glob("*/c.*")}
    for k in (4, 1):
        make_pool(path, base, OPS, k)
    assert np.array_equal(zarr.open_group(path)["x"][:], rendered(base, 4))
    assert written == {file: file.stat().st_mtime_ns for file in written}


@pytest.mark.parametrize("stored", [3, 1, 0])
def test_zarr_dask_and_xarray_open_it_without_augworth(tmp_path, base, stored):
    path = make_pool(tmp_path / "pool.zarr", base, OPS, 3, stored)
    script = """
import json, sys
sys.modules["augworth"] = None
import dask.array, xarray, zarr
group, data = zarr.open_group(sys.argv[1], mode="r"), xarray.open_zarr(sys.argv[1], consolidated=False)
sums = [group["x"][:].sum(), dask.array.from_zarr(sys.argv[1], "x").sum().compute(), data.x.sum().values]
print(json.dumps([list(map(int, sums)), data.x.dims, data.partner.shape, str(data.source.values[3]),
                  data.label.values.tolist(), data.attrs["classes"], "preview" in data]))
"""
    output = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script, path], capture_output=True, text=True
    )
    assert output.returncode == 0, output.stderr
    assert json.loads(output.stdout) == [
        [int(rendered(base, 3)[:stored].sum())] * 3,
        ["stored_variant", "sample", "height", "width", "channel"],
        [3, 48],
        "train/é 3",
        [0, 1, 2] * 16,
        ["a", "b", "c"],
        stored < 3,
    ]


def test_the_manifest_lists_every_chunk_with_its_checksum(tmp_path, base):
    path = make_pool(tmp_path / "pool.zarr", base, OPS, 2)
    listed = dict(line.split("  ")[::-1] for line in (path / "manifest/xxh128.txt").read_text().splitlines())
    assert listed == {
        f"{f.parent.name}/{f.name}": xxhash.xxh128_hexdigest(f.read_bytes()) for f in path.glob("*/c.*")
    }


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("chunk", ["x/c.1.2.0.0.0", "weight/c.1.0"])
def test_training_never_gets_a_damaged_chunk(tmp_path, base, damage, chunk, caplog):
    path = make_pool(tmp_path / "pool.zarr", base, OPS, 2)
    before = (path / chunk).read_bytes()
    DAMAGE[damage](path / chunk)
    with pytest.raises(DamagedError, match=chunk):
        list(augworth.open_pool(path).batches(8, epoch=1))
    read = PoolBuilder(pool_task(path, base, OPS, 2), Renderer("cpu")).variants(
        np.ones(48, int), np.arange(48)
    )
    _, draws, expected = render(base, OPS, variant=1)
    assert np.array_equal(read.x, expected)
    assert np.array_equal(read.weight, draws["weight"])
    assert chunk in caplog.text
    assert (path / chunk).read_bytes() == before


def test_verify_names_the_damage_and_repairs_it(tmp_path, base):
    path = make_pool(tmp_path / "pool.zarr", base, OPS, 2)
    flip_byte(path / "x/c.1.2.0.0.0")
    shutil.rmtree(path / "label")
    failed = augworth_command("verify", path)
    assert failed.returncode == 1
    assert all(
        name in failed.stderr for name in ("x/c.1.2.0.0.0", "label/c.0", "label/zarr.json", "--repair")
    )
    assert augworth_command("verify", path, "--repair").returncode == 0
    assert np.array_equal(zarr.open_group(path)["x"][:], rendered(base, 2))


def test_inspect_describes_the_pool_and_draws_it(tmp_path, base):
    output = augworth_command("inspect", make_pool(tmp_path / "pool.zarr", base, OPS, 3, stored=1)).stdout
    assert all(
        text in output for text in ("3 variants of 48 samples", "2 variants keep only", "op1_rotate_degrees")
    )
    assert (tmp_path / "pool.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_pool_continues_from_its_finished_chunks(tmp_path, base):
    task, computed = pool_task(tmp_path / "pool.zarr", base, OPS, 3), []

    def die_halfway(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        PoolBuilder(task, Renderer("cpu")).fill(advance=die_halfway)
    with (task.path / "manifest/xxh128.txt").open("a") as manifest:
        manifest.write("0123abc")
    pool = PoolBuilder(task, Renderer("cpu"))
    pool.fill(advance=computed.append)
    assert 0 < len(computed) < len(pool.attributes.chunks()) / 2
    assert np.array_equal(augworth.open_pool(task.path)[:], rendered(base, 3))


@pytest.mark.parametrize(
    "parts", [[(0, 1)] * 4, [(n, 4) for n in range(4)]], ids=["all at once", "a share each"]
)
def test_several_writers_leave_one_whole_pool(tmp_path, base, parts):
    task = pool_task(tmp_path / "pool.zarr", base, OPS, 4)
    with ThreadPoolExecutor(4) as writers:
        list(writers.map(lambda part: PoolBuilder(task, Renderer("cpu")).fill(*part), parts))
    assert augworth.open_pool(task.path).damage() == []
    assert np.array_equal(zarr.open_group(task.path)["x"][:], rendered(base, 4))


def test_on_a_nearly_full_disk_only_draws_are_kept(tmp_path, base, monkeypatch):
    monkeypatch.setattr(pool_module, "RESERVE_BYTES", 2**62)
    pool = augworth.open_pool(make_pool(tmp_path / "pool.zarr", base, OPS, 2))
    assert pool.attributes.stored_variants == 0
    assert np.array_equal(pool[:], rendered(base, 2))


@pytest.mark.parametrize("stored", [3, 1])
def test_an_opened_pool_indexes_as_an_array(tmp_path, base, stored):
    pool, expected = (
        augworth.open_pool(make_pool(tmp_path / "pool.zarr", base, OPS, 3, stored)),
        rendered(base, 3),
    )
    for key in [2, (0, -1), (slice(None), slice(3, 30, 4)), (1, [40, 2], 5), (..., 0), (slice(0), 1)]:
        assert np.array_equal(pool[key], expected[key])
    assert np.array_equal(pool.originals[:], render(base, OPS)[0])
    assert np.array_equal(pool.to_xarray().x.values, expected[:stored])


@pytest.mark.parametrize("stored", [2, 0])
@pytest.mark.parametrize("size", [7, 24, 100])
def test_batches_give_each_sample_once_with_its_soft_label(tmp_path, base, stored, size):
    pool = augworth.open_pool(make_pool(tmp_path / "pool.zarr", base, OPS, 2, stored))
    _, draws, expected = render(base, OPS, variant=1)
    row_of = {image.tobytes(): row for row, image in enumerate(expected)}
    orders = []
    for epoch in (1, 3):
        x, y = zip(*pool.batches(size, epoch=epoch), strict=True)
        assert {len(batch) for batch in x[:-1]} <= {size}
        orders.append(rows := [row_of[image.numpy().tobytes()] for image in torch.cat(x)])
        assert sorted(rows) == list(range(48))
        weight, one_hot = draws["weight"][:, None], np.eye(3)[np.arange(48) % 3]
        assert np.allclose(torch.cat(y), (weight * one_hot + (1 - weight) * one_hot[draws["partner"]])[rows])
    assert orders[0] != orders[1]


def test_batches_keep_their_samples_while_later_windows_are_read(tmp_path, bases):
    pool = augworth.open_pool(make_pool(tmp_path / "pool.zarr", bases(block=1), ["cutout"], 1))
    batches = [x for x, _ in pool.batches(11)]
    assert sorted(x.numpy().tobytes() for x in torch.cat(batches)) == sorted(x.tobytes() for x in pool[0])


def test_batches_of_an_unmixed_pool_have_class_numbers(tmp_path, base):
    _, y = next(augworth.open_pool(make_pool(tmp_path / "pool.zarr", base, ["flip"], 1)).batches(48))
    assert y.bincount().tolist() == [16, 16, 16]


def test_a_pool_and_its_originals_can_move_together(tmp_path):
    base = make_base(tmp_path / "a" / "base")
    expected = rendered(base, 1)
    make_pool(tmp_path / "a" / "pool.zarr", base, OPS, 1, stored=0)
    assert np.array_equal(
        augworth.open_pool((tmp_path / "a").rename(tmp_path / "b") / "pool.zarr")[:], expected
    )


def test_opening_a_pool_runs_no_code_that_it_names(tmp_path, base):
    path = make_pool(tmp_path / "pool.zarr", base, ["flip"], 1, stored=0)
    root = json.loads((path / "zarr.json").read_text())
    root["attributes"]["spec"]["augmentation"]["ops"] = [{"call": {"path": "tests.transforms.speckle"}}]
    (path / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(AugworthError, match="trust_code"):
        augworth.open_pool(path)[0]


def test_a_newer_pool_is_refused_and_left_alone(tmp_path, base):
    path = make_pool(tmp_path / "pool.zarr", base, OPS, 1)
    (path / "zarr.json").write_text(
        newer := (path / "zarr.json").read_text().replace('"format_version": 1', '"format_version": 2')
    )
    for use in (lambda: augworth.open_pool(path), lambda: make_pool(path, base, OPS, 2)):
        with pytest.raises(AugworthError, match="Upgrade augworth"):
            use()
    assert (path / "zarr.json").read_text() == newer
