import numpy as np
import torch

from replication.studies import spheres


def test_the_disc_is_a_uniform_sample_of_the_sphere_centred_on_the_diagonal():
    pixels, points = spheres.disc(201)
    np.testing.assert_allclose(points.norm(dim=1), 1)
    np.testing.assert_allclose(points.T @ points / len(points), np.eye(3) / 3, atol=0.005)
    centre = ((pixels.row == 100) & (pixels.column == 100)).to_numpy(copy=True)
    np.testing.assert_allclose(points[centre][0], [3**-0.5] * 3)


def test_landmarks_sit_on_the_axes_and_each_axis_has_its_primary_colour():
    pixels, points = spheres.disc(201)
    for axis, (x, y) in enumerate(spheres.landmarks().to_numpy()):
        nearest = pixels.iloc[int(points[:, axis].argmax())]
        np.testing.assert_allclose(
            [nearest.column, nearest.row], [100 + 100.5 * x, 100 - 100.5 * y], atol=1
        )
    assert spheres.colours(torch.eye(3)) == ["#ff8080", "#80ff80", "#8080ff"]
