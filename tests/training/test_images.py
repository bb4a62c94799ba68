import pytest
import torch

from replication.datasets.dataset import Split
from replication.errors import ReplicationError
from replication.networks.small_zoo import SmallModel
from replication.training.images import Recipe, accuracy, calibrate_batchnorm, train_classifier


def colours(count):
    """Noise whose class is its brightest channel."""
    labels, pixels = torch.randint(3, (count,)), torch.randint(150, (count, 3, 32, 32))
    pixels[range(count), labels] += 60
    return Split(pixels.byte(), labels)


@pytest.mark.parametrize("family", ["VGG", "ResNet", "DenseNet", "ViT"])
def test_each_family_learns_an_easy_task(family):
    model = SmallModel(family).build(0)
    train_classifier(model, colours(320), Recipe(epochs=2, batch_size=16), seed=0)
    assert accuracy(model, colours(100)) > 0.9
    assert not model.training


def test_divergence_is_an_error():
    with pytest.raises(ReplicationError, match="diverged"):
        train_classifier(SmallModel("VGG").build(0), colours(64), Recipe(2, 1e12, 0, 8), seed=0)


def test_calibration_switches_batchnorm_on_in_eval_mode():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)).eval()
    x = 50 + 9 * torch.randn(640, 3)
    calibrate_batchnorm(model, x)
    assert not model.training
    assert model(x).mean(0).abs().max() < 1e-3
    assert model(x).std(0).tolist() == pytest.approx([1] * 4, abs=0.05)
