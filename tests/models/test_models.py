import pytest
import timm
import torch
from torch import nn
from torchvision.transforms.functional import normalize

from augworth.errors import AugworthError
from augworth.models.architectures import parse_model
from augworth.store.base import SampleFormat
from augworth.train.distributed import with_shared_statistics
from augworth.train.network import Network
from augworth.train.recipe import Recipe
from tests.train.runs import DROPOUT, arm, trained
from tests.transforms import dropout_net


def build(settings, shape, classes):
    return parse_model(settings).build(SampleFormat(kind="image", shape=shape, view=shape), classes).module


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("rho", "field", "count"),
    [(4, 71, 3_432_340), (5, 87, 3_563_412), (6, 103, 3_694_484), (7, 135, 3_956_628), (8, 167, 4_480_916)],
)
def test_cp_resnet_has_koutinis_size_and_receptive_field(rho, field, count):
    assert parameters(build({"type": "cp_resnet", "rho": rho}, (256, 431, 1), 10)) == count
    # With positive weights and averaging pools, the gradient reaches all that one output can see.
    layers = build({"type": "cp_resnet", "rho": rho, "width": 1}, (24, 400, 1), 1).eval()[:-2]
    layers = nn.Sequential(
        *(nn.AvgPool2d(2) if isinstance(layer, nn.MaxPool2d) else layer for layer in layers)
    )
    for parameter in layers.parameters():
        nn.init.ones_(parameter)
    x = torch.ones(1, 1, 24, 400, requires_grad=True)
    layers(x)[0, 0, 0, 12].backward()
    assert x.grad[0, 0].any(0).sum() == field


@pytest.mark.parametrize(
    ("model", "depth", "side", "classes", "count"),
    [
        ("resnet", 18, 224, 1000, 11_689_512),
        ("resnet", 34, 224, 1000, 21_797_672),
        ("resnet", 50, 224, 1000, 25_557_032),
        ("vgg", 11, 224, 1000, 132_868_840),
        ("vgg", 16, 224, 1000, 138_365_992),
        ("resnet", 18, 32, 10, 11_173_962),
        ("vgg", 16, 32, 10, 14_728_266),
    ],
)
def test_the_classic_models_have_their_published_sizes(model, depth, side, classes, count):
    with torch.device("meta"):
        network = build({"type": model, "depth": depth}, (side, side, 3), classes)
        assert network(torch.empty(2, 3, side, side)).shape == (2, classes)
    assert parameters(network) == count


@pytest.mark.parametrize(
    "model",
    [
        {"type": "resnet9", "width": 4},
        {"path": "timm/test_resnet"},
        {"path": "torchvision.models.shufflenet_v2_x0_5"},
    ],
)
def test_models_learn_from_grey_images(tmp_path, bases, model):
    record = trained(arm(tmp_path, bases(shape=(16, 20, 1)), model=model, epochs=6, batch_size=24)).record
    assert record.loss_train[-1] < 0.9 * record.loss_train[0]


def test_fine_tuning_keeps_the_weights_and_their_normalisation_but_not_the_head(tmp_path, bases):
    donor = dropout_net(3, 3)
    torch.save(donor.state_dict(), tmp_path / "donor.pt")
    model = DROPOUT | {"weights": tmp_path / "donor.pt", "mean": [0.5, 0.4, 0.2], "std": [0.25, 0.2, 0.1]}
    network = Network(arm(tmp_path, bases(), model=model).spec, bases().attributes, 0)
    assert torch.equal(network.body[0].weight, donor[0].weight)
    assert not torch.equal(network.body[-1].weight, donor[-1].weight)
    assert network.normalise(torch.full((3,), 255)).tolist() == pytest.approx([2, 3, 8])
    torch.save({"other": torch.ones(1)}, tmp_path / "donor.pt")
    with pytest.raises(AugworthError, match="lack 2"):
        Network(arm(tmp_path, bases(), model=model).spec, bases().attributes, 0)


def test_schedules_at_their_published_points():
    cutout = Recipe(lr=0.1, schedule="step")
    assert [cutout.learning_rate(epoch, 200) for epoch in (59, 60, 120, 160)] == pytest.approx(
        [0.1, 0.02, 0.004, 0.0008]
    )
    koutini = Recipe(lr=1e-4, schedule="linear", decay_span=(50 / 350, 250 / 350), final_lr=1e-6)
    assert [koutini.learning_rate(epoch, 350) for epoch in (50, 150, 300)] == pytest.approx(
        [1e-4, 5.05e-5, 1e-6]
    )
    warm = Recipe(lr=1, schedule="constant", warmup=0.04)
    assert [warm.learning_rate(step, 100) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


def test_a_last_batch_of_one_joins_the_batch_before():
    assert [Recipe(batch_size=4).batch_edges(n) for n in (3, 8, 9, 10)] == [
        [0, 3],
        [0, 4, 8],
        [0, 4, 9],
        [0, 4, 8, 10],
    ]


def test_a_pretrained_timm_model_keeps_its_weights_and_their_normalisation(tmp_path, bases, require):
    try:
        published = timm.create_model("resnet18.a1_in1k", pretrained=True)
    except (OSError, RuntimeError) as error:
        require(False, f"needs to download a model: {error}")
    model = {"path": "timm/resnet18.a1_in1k", "pretrained": True}
    network = Network(arm(tmp_path, bases(), model=model).spec, bases().attributes, 0).eval()
    x = torch.from_numpy(bases().block("train", 0)[:4])
    expected = published.eval().forward_features(
        normalize(x.permute(0, 3, 1, 2) / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    )
    assert torch.allclose(network(x[None])[0], network.body.forward_head(expected), atol=1e-4)
    assert network.body.fc.out_features == 3


def test_a_users_model_may_view_its_activations(tmp_path, bases):
    assert trained(arm(tmp_path, bases(), model={"path": "tests.transforms.Viewing"})).record.train_acc > 50


def test_sharing_batch_norm_keeps_the_activations_that_timm_puts_in_it():
    network, x = timm.create_model("test_efficientnet").eval(), torch.randn(2, 3, 32, 32)
    expected, shared = network(x), with_shared_statistics(network).eval()
    assert any(isinstance(layer, nn.SyncBatchNorm) for layer in shared.modules())
    assert torch.allclose(shared(x), expected)
