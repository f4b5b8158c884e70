import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sparring_bridge.motion.rotations import Rotations


@pytest.mark.parametrize("axes", ["xyz", "zxy", "yxy", "z"])
def test_they_turn_combine_and_undo_as_scipys_do(axes):
    rng = np.random.default_rng(0)
    many, one = rng.uniform(-7, 7, (20, len(axes))), rng.uniform(-7, 7, (1, len(axes)))
    points = rng.normal(size=(20, 3))
    ours = Rotations.from_euler(axes, many) * Rotations.from_euler(axes, one).inverse()
    theirs = Rotation.from_euler(axes.upper(), many) * Rotation.from_euler(axes.upper(), one).inv()
    np.testing.assert_allclose(np.abs((ours.quaternions * theirs.as_quat()).sum(1)), 1)  # q and -q are one
    for each in points, points[0]:
        np.testing.assert_allclose(ours.apply(each), theirs.apply(each), atol=1e-12)
