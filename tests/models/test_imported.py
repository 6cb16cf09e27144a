"""Models from libraries and from users' files, and the checkpoints that they start from."""

import argparse
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from torchvision import models

from augworth.errors import AugworthError
from augworth.jobs.trial import try_one_batch
from augworth.models.architectures import parse_model
from augworth.store.base import SampleFormat
from tests.models import nets
from tests.train.runs import arm, trained

slow = pytest.mark.skipif(os.environ.get("AUGWORTH_SLOW") != "1", reason="takes minutes; set AUGWORTH_SLOW=1")

TIMM = [
    "resnet18",
    "resnext50_32x4d",
    "seresnet18",
    "regnety_002",
    "efficientnet_b0",
    "tf_efficientnetv2_b0",
    "mobilenetv3_small_050",
    "mobilenetv4_conv_small",
    "convnext_atto",
    "convnextv2_atto",
    "densenet121",
    "nf_regnet_b0",
    "vit_tiny_patch16_224",
    "deit_tiny_distilled_patch16_224",
    "eva02_tiny_patch14_224",
    "swin_tiny_patch4_window7_224",
    "swinv2_tiny_window8_256",
    "maxvit_pico_rw_256",
    "coatnet_pico_rw_224",
    "mobilevit_xxs",
    "mixer_s32_224",
    "poolformer_s12",
    "levit_128s",
    "xcit_nano_12_p16_224",
]


def form_of(side, channels=3):
    return SampleFormat(kind="image", shape=(side, side, channels), view=(side, side, channels))


def build(settings, side=16, classes=3):
    return parse_model(settings).build(form_of(side), classes).module


def own(name, **settings):
    return {"path": f"tests.models.nets.{name}", **settings}


def assert_a_step_lowers_the_loss(settings, side):
    torch.manual_seed(0)
    module = build(settings, side).to(memory_format=torch.channels_last)
    x, labels = torch.randn(2, side, side, 3).permute(0, 3, 1, 2), torch.arange(2)

    def loss():
        torch.manual_seed(1)
        logits = module(x)
        assert logits.shape == (2, 3)
        return torch.nn.functional.cross_entropy(logits, labels)

    before = loss()
    before.backward()
    assert all(each.grad is not None and each.grad.isfinite().all() for each in module.parameters())
    # Each rate should gain a set share of the loss. The head's is larger: a deep, untrained body is so steep
    # that rounding outweighs what a safe step gains there.
    head = [each for each in module.parameters() if len(each) == 3]
    body = [each for each in module.parameters() if len(each) != 3]
    for group, share in ((head, 0.05), (body, 0.001)):
        slope = sum(each.grad.square().sum().item() for each in group)
        # Behind a head that starts at zero, the body has no slope yet.
        torch.optim.SGD(group, lr=share * before.item() / slope if slope else 0).step()
    with torch.no_grad():
        assert loss() < before


@slow
@pytest.mark.parametrize("name", models.list_models(models))
def test_each_torchvision_classifier_takes_a_step(name):
    side = {"inception_v3": 96, "maxvit_t": 224, "vit_h_14": 28}.get(name, 64)
    assert_a_step_lowers_the_loss({"path": f"torchvision.models.{name}"}, side)


@slow
@pytest.mark.parametrize("name", TIMM)
def test_timms_main_families_take_a_step(name):
    assert_a_step_lowers_the_loss({"path": f"timm/{name}"}, 56 if "patch14" in name else 64)


@pytest.mark.parametrize("path", ["torchvision.models.googlenet", "timm/test_vit"])
def test_auxiliary_heads_and_fixed_sizes_do_not_keep_a_library_model_from_training(path):
    assert_a_step_lowers_the_loss({"path": path}, 32)


def test_pretrained_googlenet_sees_its_input_as_torchvisions_does(monkeypatch):
    # Random weights stand in for the download.
    state = models.googlenet(init_weights=False).state_dict()
    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", lambda *args, **keywords: state)
    published = models.googlenet(weights="DEFAULT").eval()
    ours = build({"path": "torchvision.models.googlenet", "pretrained": True}, 32).eval()
    ours.fc = published.fc = torch.nn.Identity()
    x = 100 * torch.randn(2, 3, 32, 32)
    assert torch.equal(ours(x), published(x))
    published.transform_input = False
    assert not torch.equal(ours(x), published(x))


def test_a_pretrained_torchvision_vit_is_fitted_to_the_size(monkeypatch):
    def tiny(*, image_size=224, num_classes=1000, **others):
        return models.VisionTransformer(image_size, 32, 1, 1, 8, 8, num_classes=num_classes)

    donor = tiny()
    monkeypatch.setattr(
        models, "get_model", lambda name, weights=None, **args: donor if weights else tiny(**args)
    )
    ours = build({"path": "torchvision.models.vit_b_32", "pretrained": True}, 64)
    assert torch.equal(ours.conv_proj.weight, donor.conv_proj.weight)
    # The class token, and the four corners of the 7×7 grid.
    assert torch.allclose(
        ours.encoder.pos_embedding, donor.encoder.pos_embedding[:, [0, 1, 7, 43, 49]], atol=1e-6
    )


def test_only_the_library_runs_that_were_set_up_wrongly_get_new_names():
    def marks(path, **settings):
        return set(parse_model({"path": path, **settings}).code())

    assert (
        marks("torchvision.models.googlenet")
        == marks("torchvision.models.resnet18", pretrained=True)
        == {"torchvision"}
    )
    assert marks("torchvision.models.googlenet", pretrained=True) > {"torchvision"}
    assert marks("timm/deit_tiny_distilled_patch16_224") == {"timm"}


def test_lazy_layers_train_and_repeat(tmp_path, bases):
    first, second = (trained(arm(tmp_path, bases(), model=own("lazy"), lr=0.01)) for _ in range(2))
    assert first.record.loss_train[-1] < 0.7 * first.record.loss_train[0]
    assert first.numbers == second.numbers


@pytest.mark.parametrize("returns", ["auxiliary", "features", "dict"])
def test_of_several_outputs_the_main_logits_are_trained(tmp_path, bases, returns):
    plain, several = (
        trained(arm(tmp_path, bases(), model=own("HeadFirst", args={"returns": each})))
        for each in ("logits", returns)
    )
    assert several.numbers == plain.numbers


class Trap:
    """Unpickling it writes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return np.save, (str(self.path), 1)


def prefixed(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def zeros(state):
    return {name: torch.zeros_like(tensor) for name, tensor in state.items()}


WRAPPINGS = {
    "bare": lambda state: state,
    "state_dict": lambda state: {"epoch": 3, "state_dict": state},
    "model and optimizer": lambda state: {
        "optimizer": {"state": {0: {"step": torch.ones(())}}},
        "model": state,
    },
    "DataParallel": lambda state: {"model_state_dict": prefixed("module.", state)},
    "compiled": lambda state: prefixed("module._orig_mod.", state),
    "Lightning": lambda state: {"state_dict": prefixed("backbone.", state)},
    "beside its average": lambda state: {"model_ema": zeros(state), "model": state},
    "with options": lambda state: {
        "model": state,
        "args": argparse.Namespace(out=Path("a")),
        "best": np.float64(1),
    },
    "without counters": lambda state: {
        name: each for name, each in state.items() if "num_batches" not in name
    },
}


@pytest.mark.parametrize("classes", [3, 10])
@pytest.mark.parametrize("wrapping", [*WRAPPINGS, "safetensors"])
def test_a_checkpoint_gives_all_but_the_heads_however_it_is_wrapped(tmp_path, wrapping, classes):
    state = {name: each + 1 for name, each in nets.HeadFirst(classes).state_dict().items()}
    file = tmp_path / ("a.safetensors" if wrapping == "safetensors" else "a.pt")
    if wrapping == "safetensors":
        safetensors.torch.save_file(state, file)
    else:
        torch.save(WRAPPINGS[wrapping](state), file)
    torch.manual_seed(0)
    fresh = build(own("HeadFirst")).state_dict()
    torch.manual_seed(0)
    for name, tensor in build(own("HeadFirst", weights=file)).state_dict().items():
        if "num_batches" not in name:
            assert torch.equal(tensor, (state if name.startswith("body") else fresh)[name]), name


def test_both_heads_of_a_distilled_model_stay_new(tmp_path):
    name, args = "deit_tiny_distilled_patch16_224", {"depth": 1}
    donor = timm.create_model(name, num_classes=3, img_size=32, **args)
    torch.save({"model": donor.state_dict()}, tmp_path / "a.pt")
    ours = build({"path": f"timm/{name}", "args": args, "weights": tmp_path / "a.pt"}, 32)
    differing = {
        key for key, each in ours.state_dict().items() if not torch.equal(each, donor.state_dict()[key])
    }
    assert differing == {"head.weight", "head_dist.weight"}


def test_the_weights_of_a_deeper_model_are_not_cut_to_fit(tmp_path):
    donor = models.resnet34()
    donor.fc = torch.nn.Sequential(torch.nn.Linear(512, 8), torch.nn.Linear(8, 2))
    torch.save(donor.state_dict(), tmp_path / "a.pt")
    ours = build({"path": "torchvision.models.resnet34", "weights": tmp_path / "a.pt"})
    assert torch.equal(ours.layer4[2].conv2.weight, donor.layer4[2].conv2.weight)
    with pytest.raises(AugworthError, match=r"deeper model, as it has layer1\.2"):
        build({"path": "torchvision.models.resnet18", "weights": tmp_path / "a.pt"})


def test_loading_runs_no_code_of_the_checkpoint(tmp_path):
    donor = nets.HeadFirst(3)
    torch.save({"model": donor.state_dict(), "extra": Trap(tmp_path / "made.npy")}, tmp_path / "a.pt")
    assert torch.equal(
        build(own("HeadFirst", weights=tmp_path / "a.pt")).body[0].weight, donor.body[0].weight
    )
    assert not (tmp_path / "made.npy").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (nets.instance, r"torch.save\(model.state_dict\(\)"),
        ({"model": nets.instance, "epoch": 1}, r"torch.save\(model.state_dict\(\)"),
        (dict.fromkeys(["student", "teacher"], nets.instance.state_dict()), "`student` and `teacher`"),
        (nets.instance.state_dict() | {"body.0.bias": torch.ones(5)}, r"body.0.bias is \(5,\) in .* \(8,\)"),
        ({"fc.weight": torch.ones(1)}, "lack 6 .* has fc.weight"),
        (b"", "damaged"),
        (b"PK\3\4 cut short", "damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "no state dict"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_used_gets_one_line(tmp_path, content, message):
    file = tmp_path / "a.pt"
    if isinstance(content, bytes):
        file.write_bytes(content)
    else:
        torch.save(content, file)
    with pytest.raises(AugworthError, match=message) as caught:
        build(own("HeadFirst", weights=file))
    assert "\n" not in str(caught.value)


def bug_line():
    lines = Path(nets.__file__).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith("# the bug"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (own("Buggy"), rf"nets.py, line {bug_line()}: AttributeError.*missing'\.$"),
        (own("Exits"), r"sys.exit\(0\)"),
        (own("frozen"), "nothing to train"),
        (own("with_optimizer"), "returned a tuple"),
        (own("instance"), "Name a class or a function"),
        (own("HeadFirst", args={"depth": 2}), "Cannot build .*'depth'"),
        (own("for_32_pixels"), "not run at 16×20, but does at 32×32"),
        ({"path": "timm/test_vit"}, "multiples of its patch, 16.*does at 32×32"),
        ({"path": "torchvision.models.squeezenet1_0"}, "does at 28×28"),
        ({"path": "timm/resnet_18"}, "Unknown model"),
    ],
    ids=lambda value: value["path"] if isinstance(value, dict) else "",
)
def test_the_trial_names_a_models_mistake(tmp_path, bases, model, message):
    arms = [arm(tmp_path, bases(), model=each).spec for each in (own("lazy"), model)]
    with pytest.raises(AugworthError, match=message):
        try_one_batch(bases().block("train", 0)[:8], bases().attributes.form, 3, arms, [])
