import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from augworth.draw.samples import Samples, stratified_subset
from augworth.draw.uniforms import keys_for, uniforms, words
from augworth.render.renderer import Renderer
from augworth.store.block_cache import BlockCache
from tests.stores import bind

MANY = 20_000


def draw(base, ops, variants=None, seed=0, purpose="train"):
    """Many draws, by going through the variants of a small dataset."""
    augmentation = bind(base, ops, Renderer("cpu"), seed, purpose)
    variants, rows = np.divmod(
        np.arange(variants * len(augmentation.samples) if variants else MANY), len(augmentation.samples)
    )
    return augmentation.draw(variants, rows) | {"row": rows, "variant": variants}


@pytest.mark.parametrize("samples", [2, 37, 600])
def test_cached_draws_are_the_fresh_ones_in_any_order(bases, samples):
    ops = [{"one_of": ["rotate", "cutout"]}, "color_jitter", {"mixup": {"p": 0.5}}]
    augmentation = bind(bases(train=samples, block=16), ops, Renderer("cpu"), 0, "train")
    random = np.random.default_rng(samples)
    for variant in [0, 1, 26, 27, 28, 1, *random.integers(2000, size=10)]:
        rows = random.integers(samples, size=5)
        variants = np.full_like(rows, variant)
        np.testing.assert_equal(augmentation.draw_cached(variants, rows), augmentation.draw(variants, rows))


def test_words_are_the_published_splitmix64_sequence():
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert words(np.array([1234567], np.uint64), 3)[0].tolist() == expected


def test_uniforms_are_uniform_and_unrelated_across_parameters_variants_and_seeds():
    rows = np.arange(MANY)
    columns = [
        u for seed in (0, 1) for variant in (0, 1) for u in uniforms(keys_for((seed,), variant, rows), 2)
    ]
    assert min(stats.kstest(column, "uniform").pvalue for column in columns) > 1e-3
    correlations = np.corrcoef([*columns, np.roll(columns[0], 1)])
    assert np.abs(correlations - np.eye(len(correlations))).max() < 4 / np.sqrt(MANY)


@pytest.mark.parametrize("alpha", [0.2, 1.0, 4.0])
def test_mixup_weight_is_the_larger_side_of_a_beta(bases, alpha):
    weight = draw(bases(), [{"mixup": {"alpha": alpha}}])["weight"]
    reference = np.random.default_rng(0).beta(alpha, alpha, MANY)
    assert stats.ks_2samp(weight, np.maximum(reference, 1 - reference).astype(np.float32)).pvalue > 1e-3


def test_resized_crops_are_distributed_as_torchvision_draws_them(bases):
    import torch
    from torchvision.transforms import RandomResizedCrop

    torch.manual_seed(0)
    image = torch.empty(3, 40, 60)
    reference = np.array(
        [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(3000)]
    )
    drawn = draw(bases(shape=(40, 60, 3)), ["random_resized_crop"])
    for column, name in zip(reference.T, ("top", "left", "height", "width"), strict=True):
        assert stats.ks_2samp(drawn[f"op0_random_resized_crop_{name}"], column).pvalue > 1e-3


def test_probabilities_and_one_of(bases):
    choices = {"ops": ["mixup", "cutmix", {"rotate": {"p": 0.5}}], "p": 0.6}
    drawn = draw(bases(), [{"cutout": {"p": 0.25}}, {"one_of": choices}])
    picked = np.stack([drawn[f"op1_{name}_applied"] for name in ("0_mixup", "1_cutmix", "2_rotate")])
    assert drawn["op0_cutout_applied"].mean() == pytest.approx(0.25, abs=0.015)
    assert picked.mean(axis=1) == pytest.approx([0.2, 0.2, 0.1], abs=0.015)
    assert picked.sum(axis=0).max() == 1
    mixed = picked[:2].any(axis=0)
    assert np.array_equal(drawn["partner"] != drawn["row"], mixed)
    assert (drawn["weight"][~mixed] == 1).all()


def test_partners_are_other_samples_each_as_likely(bases):
    drawn = draw(bases(), ["mixup"], variants=400)
    assert (drawn["partner"] != drawn["row"]).all()
    assert stats.chisquare(np.bincount(drawn["partner"], minlength=48)).pvalue > 1e-3


def test_each_variant_pairs_up_the_blocks(bases):
    drawn = draw(bases(block=10), ["mixup"], variants=30)
    met = set()
    for variant in range(30):
        own, other = (drawn[name][drawn["variant"] == variant] // 10 for name in ("row", "partner"))
        pairs = set(zip(own.tolist(), other.tolist(), strict=True))
        assert len(pairs) == 5
        assert pairs == {(b, a) for a, b in pairs}
        met |= pairs
    assert len(met) == 25


def test_measuring_and_other_seeds_draw_afresh(bases):
    angles = [
        draw(bases(), ["rotate"], 8, seed, purpose)["op0_rotate_degrees"]
        for seed, purpose in ((0, "train"), (0, "measure"), (0, "base"), (1, "train"))
    ]
    assert np.abs(np.corrcoef(angles) - np.eye(4)).max() < 0.2


@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(0, 99), st.data())
def test_subsets_are_stratified_and_nested(counts, seed, data):
    labels = np.repeat(np.arange(len(counts)), counts)
    small = data.draw(st.integers(len(counts), len(labels)))
    large = data.draw(st.integers(small, len(labels)))
    rows = stratified_subset(labels, small, seed)
    assert len(set(rows)) == small
    assert set(rows) <= set(stratified_subset(labels, large, seed))
    taken = np.bincount(labels[rows], minlength=len(counts))
    assert taken.min() >= 1
    assert np.abs(taken - np.array(counts) * small / len(labels)).max() <= len(counts)


def test_each_seed_draws_its_own_even_subset(bases):
    base = bases(block=10)
    whole = Samples(base, "train", BlockCache(0)).take(np.arange(48), (16, 20, 3))
    subsets = [Samples(base, "train", BlockCache(0), 21, seed) for seed in range(2)]
    assert set(subsets[0].stored_rows) != set(subsets[1].stored_rows)
    for subset in subsets:
        assert np.bincount(subset.labels).tolist() == [7, 7, 7]
        assert np.array_equal(subset.take(np.arange(21), (16, 20, 3)), whole[subset.stored_rows])
