import hashlib

import numpy as np
import pytest
import torch
from scipy.stats import zscore
from sklearn.decomposition import PCA

from replication.datasets import preprocessing, stand_ins
from replication.datasets.classification import Subset
from replication.datasets.locations import Locations
from replication.errors import Unavailable


def save_cifar(folder, images):
    folder.mkdir()
    labels = images[:, 0, 0, :1] % 10
    np.savez(folder / "cifar10.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    return Locations(folder)


def test_a_subset_is_the_same_from_the_whole_set_and_from_its_start_in_digest_order(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(60, 32, 32, 3), dtype=np.uint8)
    start = np.stack(sorted(images, key=lambda image: hashlib.sha256(image).digest())[:30])
    request = Subset("cifar10", 20, 5, 10)
    whole = request.load(save_cifar(tmp_path / "whole", images))
    part = request.load(locations := save_cifar(tmp_path / "part", start))

    assert whole.fingerprint == part.fingerprint
    assert torch.equal(whole.train.inputs, part.train.inputs)
    assert (len(part.train), len(part.validation), len(part.test), part.features) == (
        20,
        5,
        10,
        810,
    )
    assert (
        request.load(save_cifar(tmp_path / "other", 255 - images)).fingerprint != part.fingerprint
    )
    with pytest.raises(Unavailable, match=r"40 training.*part has only 30 and 30.*`inputs`"):
        Subset("cifar10", 40).load(locations)


@pytest.mark.parametrize("name", ["mnist", "waveform", "cifar10"])
def test_splits_are_disjoint_centred_and_of_unit_size(name):
    data = Subset(name, 200, 100, 100).stand_in()
    inputs = torch.cat([data.train.inputs, data.validation.inputs, data.test.inputs])
    assert len(inputs.unique(dim=0)) == 400
    assert inputs.mean(0).abs().max() < 1e-5
    assert inputs.square().mean() == pytest.approx(1)
    assert "stand-in" in data.label


def test_image_normalisation_and_pca_match_scipy_and_scikit_learn():
    images = stand_ins.digits().train.inputs
    expected = zscore(images.flatten(1).double().numpy(), axis=1)
    found = preprocessing.normalise_images(images)
    np.testing.assert_allclose(found, expected - expected.mean(0), atol=1e-12)
    assert preprocessing.principal_dimensions(found) == PCA(0.99).fit(expected).n_components_


def test_the_waveform_generator_has_breimans_class_means():
    examples = stand_ins.waveform(30_000).train
    means = torch.stack([examples.inputs[examples.labels == label].mean(0) for label in range(3)])
    # At the three peaks, features 7, 11 and 15; then in the noise.
    expected = torch.tensor([[3.0, 2, 3, 0], [4, 4, 1, 0], [1, 4, 4, 0]], dtype=torch.float64)
    torch.testing.assert_close(means[:, [6, 10, 14, 30]], expected, atol=0.08, rtol=0)
