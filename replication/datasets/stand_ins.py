"""Data that needs no download, for when the real data cannot be had. Always labelled as such."""

import numpy as np

from replication.datasets.dataset import Split
from replication.datasets.layouts import Raw
from replication.numerics import generator


def waveform(count: int = 5000) -> Raw:
    """Breiman's generator: a random mixture of two of three triangular waves, plus unit noise.

    The waves span the first 21 features, and the other 19 are noise alone.
    """
    rng = generator("waveform")
    waves = np.maximum(6 - np.abs(np.arange(1, 41) - np.array([[7], [15], [11]])), 0)
    labels = rng.integers(3, size=count)
    first, second = np.array([[0, 1], [0, 2], [1, 2]])[labels].T
    mix = rng.random((count, 1))
    inputs = mix * waves[first] + (1 - mix) * waves[second] + rng.standard_normal((count, 40))
    examples = Split.from_arrays(inputs.round(2), labels)
    return Raw(examples, examples.take(range(0)))


def digits() -> Raw:
    """The 1,797 handwritten 8 × 8 digits of E. Alpaydin and C. Kaynak, from scikit-learn."""
    from sklearn.datasets import load_digits

    data = load_digits()
    examples = Split.from_arrays(data.images.astype(np.uint8), data.target)
    return Raw(examples.take(range(1297)), examples.take(range(1297, 1797)))


def patches() -> Raw:
    """32 × 32 patches of two photographs. The class is the photograph and the fifth of its height.

    Test patches come from the right-hand quarter, which no training patch touches.
    """
    rng, photographs = generator("patches"), _photographs()
    height, width, _ = photographs[0].shape
    band, border = height // 5, 3 * width // 4

    def cut(count: int, left: int, right: int) -> Split:
        places = (10, band - 32, right - left - 32)
        labels, ys, xs = np.unravel_index(rng.choice(np.prod(places), count, replace=False), places)
        corners = zip(labels // 5, labels % 5 * band + ys, left + xs, strict=True)
        images = [photographs[which][y : y + 32, x : x + 32] for which, y, x in corners]
        return Split.from_arrays(np.stack(images), labels)

    return Raw(cut(6000, 0, border), cut(2000, border, width))


def crops(count: int) -> list[np.ndarray]:
    """Square crops, of random place and size, from two photographs."""
    rng, photographs = generator("crops"), _photographs()
    images = []
    for number in range(count):
        photograph, side = photographs[number % 2], rng.integers(96, 320)
        y, x = rng.integers(np.array(photograph.shape[:2]) - side)
        images.append(photograph[y : y + side, x : x + side])
    return images


def _photographs() -> list[np.ndarray]:
    """A temple and a flower, shipped with scikit-learn under CC BY 2.0."""
    from sklearn.datasets import load_sample_images

    return load_sample_images().images
