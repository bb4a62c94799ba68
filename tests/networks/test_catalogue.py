import math

import pytest
import torch
import torchvision
from PIL import Image

from replication.claims import published
from replication.datasets import stand_ins
from replication.metrics.pooling import CONVENTIONS
from replication.networks.catalogue import HISTORY, PUBLISHED, SWIN_T
from replication.networks.small_zoo import SmallModel
from replication.networks.weights import Weights
from replication.networks.zoo import load_model
from replication.probing.signature import compare_signatures

# One of each family, with the calls that its design implies.
CALLS = {
    "alexnet": 5 + 2,
    "vgg11": 8 + 2,
    "resnet18": 1 + 8 * 2,
    "wide_resnet50_2": 1 + 16 * 3,
    "densenet121": 1 + 58 * 2 + 3 + 1,
    "shufflenet_v2_x0_5": 1 + 16 * 2 + 3 + 1,
    "vit_b_32": 12,
    "swin_t": 12,
    "convnext_tiny": 18,
    "maxvit_t": 1 + 11 * 6 + 1,
}


def test_the_33_are_torchvisions_and_each_family_is_tested():
    titles = {entry.title for entry in PUBLISHED}
    assert len(titles) == 33
    assert titles <= set(torchvision.models.list_models())
    assert {e.family for e in PUBLISHED if e.title in CALLS} == {e.family for e in PUBLISHED}


def test_the_history_figure_has_the_authors_36():
    titles = sorted(entry.title for entry in HISTORY)
    assert titles == sorted(published.HISTORY)
    assert len(set(titles) & set(torchvision.models.list_models())) == 36


@pytest.mark.parametrize("name", CALLS)
def test_each_family_gives_a_complete_signature(name):
    model = load_model(f"torchvision:{name}", pretrained=False)
    images = torch.stack([model.preprocess(Image.fromarray(crop)) for crop in stand_ins.crops(4)])
    conventions = {name: CONVENTIONS[name] for name in ("the slides", "the authors' code")}
    table = compare_signatures(model.module, images, conventions)
    assert len(table) == 2 * CALLS[name]
    assert table.affinity.between(0, 1 + 1e-9).all()


def test_accuracy_comes_from_the_weights_own_metadata(monkeypatch):
    state = torchvision.models.shufflenet_v2_x0_5().state_dict()
    monkeypatch.setattr(torchvision.models._api, "load_state_dict_from_url", lambda *_, **__: state)
    monkeypatch.setattr("replication.networks.zoo.fetch_checkpoint", lambda url: None)
    assert load_model("torchvision:shufflenet_v2_x0_5").accuracy == pytest.approx(0.60552)
    assert math.isnan(load_model("torchvision:shufflenet_v2_x0_5", pretrained=False).accuracy)


def test_an_untrained_vit_gets_images_of_its_own_size_and_not_of_its_weights():
    with torch.device("meta"):
        model = load_model("torchvision:vit_h_14", pretrained=False)
    assert model.preprocess(Image.new("RGB", (600, 600))).shape[1] == model.module.image_size


@pytest.mark.parametrize("family", ["VGG", "ResNet", "DenseNet"])
def test_a_small_convnets_title_counts_its_layers(family):
    model = SmallModel(family, 2)
    layers = [
        n for n, w in model.build(0).named_parameters() if w.ndim > 1 and "downsample" not in n
    ]
    assert model.title == f"small {family}-{len(layers)}"


@pytest.mark.parametrize("family", ["VGG", "ResNet", "DenseNet", "ViT"])
def test_a_small_models_weights_depend_on_its_seed_alone(family):
    def weights(seed, global_seed):
        torch.manual_seed(global_seed)
        return torch.nn.utils.parameters_to_vector(SmallModel(family).build(seed).parameters())

    assert torch.equal(weights(1, 10), weights(1, 20))
    assert not torch.equal(weights(1, 10), weights(2, 10))


def test_a_swin_on_a_grid_is_pooled_as_torchvisions_and_computes_the_same():
    tokens, grid = (
        Weights(SWIN_T.name, SWIN_T.untrained, False, 0, on_a_grid).load(None).module
        for on_a_grid in (False, True)
    )
    images, conventions = torch.randn(3, 3, 224, 224), {"": CONVENTIONS["the authors' code"]}
    assert torch.allclose(tokens(images), grid(images), atol=1e-5)
    ours, theirs = (
        compare_signatures(module, images, conventions).channels.tolist()
        for module in (grid, torchvision.models.swin_t().eval())
    )
    assert ours == theirs == [56] * 2 + [28] * 2 + [14] * 6 + [7] * 2
