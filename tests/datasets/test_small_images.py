import numpy as np

from replication.datasets.locations import Locations
from replication.datasets.small_images import EnlargedImages, Noise, SmallImages


def test_pictures_and_thumbnails_are_the_files_own_pixels(tmp_path):
    x = np.random.default_rng(0).integers(256, size=(2, 10, 32, 32, 3), dtype=np.uint8)
    labels = np.arange(10)
    np.savez(tmp_path / "cifar10.npz", x_train=x[0], y_train=labels, x_test=x[1], y_test=labels)

    data = SmallImages("cifar10", 6, test=4).load(Locations(tmp_path))
    assert data.train.inputs.shape == (6, 3, 32, 32)
    assert np.array_equal(data.train.inputs.permute(0, 2, 3, 1), x[0][data.train.labels])
    album = EnlargedImages("cifar10", 4).load(Locations(tmp_path))
    assert np.array_equal([np.asarray(image) for image in album.images()], x[1][data.test.labels])


def test_grey_digits_become_colour_pictures_and_keep_their_label():
    data = SmallImages("mnist", 5, test=2).stand_in()
    assert data.train.inputs.shape == (5, 3, 32, 32)
    assert "stand-in" in data.label


def test_noise_follows_its_seed():
    first, again, other = (Noise(2, seed).load(Locations()).fingerprint for seed in (0, 0, 1))
    assert first == again != other
