"""Running an exported script, and telling its samples from the renderer's."""

import builtins

import numpy as np
import torch
from scipy import stats

from augworth.draw.samples import centre
from augworth.render.renderer import Renderer
from tests.stores import bind

LEVEL = 1e-3
"""Of a whole comparison, after Bonferroni's correction for its statistics."""


def run(text):
    """The script's names. It cannot import augworth."""

    def guarded_import(name, *rest, **keywords):
        assert name.partition(".")[0] != "augworth"
        return __import__(name, *rest, **keywords)

    namespace = {"__builtins__": vars(builtins) | {"__import__": guarded_import}}
    exec(compile(text, "choice.py", "exec"), namespace)
    return namespace


def clean_views(base):
    return np.moveaxis(centre(base.block("train", 0), base.attributes.form.view), -1, 1)


def rendered(base, ops, count):
    """Variants of the training samples in turn, channel first, and their targets."""
    with Renderer("cpu") as renderer:
        augmentation = bind(base, ops, renderer)
        variants, rows = np.divmod(np.arange(count), len(augmentation.samples))
        made = renderer.variants(augmentation, variants, rows)
    targets, weight = np.eye(3)[augmentation.samples.labels], made.weight[:, None]
    return np.moveaxis(made.x, -1, 1), weight * targets[rows] + (1 - weight) * targets[made.partner]


def scripted(base, text, count):
    """The same from a script, with the training split as each batch."""
    names, batches = run(text), []
    originals = torch.from_numpy(base.block("train", 0).copy()).movedim(-1, 1)
    untouched, labels = originals.clone(), torch.from_numpy(base.labels("train").astype(int))
    torch.manual_seed(0)
    for _ in range(count // len(labels)):
        batch = torch.stack([names["transform"](sample) for sample in originals])
        batches.append(names["mix"](batch, labels) if "mix" in names else (batch, torch.eye(3)[labels]))
    assert torch.equal(originals, untouched)
    return tuple(torch.cat(parts).numpy() for parts in zip(*batches, strict=True))


def statistics(x, targets, clean, unit):
    """Numbers that tell each variant's place, colours, texture and distance from its original, in `unit`s."""
    x, clean = x / unit, np.resize(clean, x.shape) / unit
    change, flat = (x - clean).reshape(len(x), -1), x.reshape(len(x), -1)
    found = {
        "distance": np.abs(change).mean(1),
        "largest change": np.abs(change).max(1),
        "spread": flat.std(1),
    }
    found |= {f"channel {n}": x[:, n].reshape(len(x), -1).mean(1) for n in range(x.shape[1])}
    found |= {f"value {n}": flat[:, n] for n in np.linspace(0, flat.shape[1] - 1, 6).astype(int)}
    found |= {"black": 100 * (flat == 0).mean(1), "changed": 100 * (np.abs(change) > 2).mean(1)}
    for axis in range(2, x.ndim):
        ramp = np.linspace(-1, 1, x.shape[axis])
        found[f"slope {axis}"] = (np.moveaxis(x, axis, -1) * ramp).reshape(len(x), -1).mean(1)
        found[f"texture {axis}"] = np.abs(np.diff(x, axis=axis)).reshape(len(x), -1).mean(1)
    return found | {f"target {n}": 100 * targets[:, n] for n in range(3)}


def differences(base, ops, text, count=960):
    """The statistics on which the script's variants differ from the renderer's, by Kolmogorov and Smirnov's test.

    Each is blurred by half a unit: a grey level, or a fiftieth of a standard deviation. Else rounding alone
    would tell apart values that many variants share.
    """
    attributes, rng = base.attributes, np.random.default_rng(0)
    unit = 1 if attributes.form.kind == "image" else min(attributes.std) / 50
    sides = rendered(base, ops, count), scripted(base, text, count)
    assert (sides[0][0].shape, sides[0][0].dtype) == (sides[1][0].shape, sides[1][0].dtype)
    ours, theirs = (statistics(*side, clean_views(base), unit) for side in sides)
    blurred = rng.normal(0, 0.5, (2, count))
    p_values = {
        name: stats.ks_2samp(ours[name] + blurred[0], theirs[name] + blurred[1], method="asymp").pvalue
        for name in ours
    }
    return {name: p for name, p in p_values.items() if p < LEVEL / len(p_values)}
