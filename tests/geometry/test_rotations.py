import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.geometry.poses import Poses, inverse, rigid_from_xyzw, square, transform
from splat_thermal.geometry.rotations import matrix_from_turn, matrix_from_wxyz

PRECISIONS = pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-6)])


def random_poses(seed, count=20):
    rng = np.random.default_rng(seed)
    return rigid_from_xyzw(rng.normal(size=(count, 4)), rng.normal(size=(count, 3)))


@PRECISIONS
@pytest.mark.parametrize("length", [1e-3, 1, -50])
def test_a_quaternion_of_any_length_gives_scipys_matrix(dtype, tolerance, length):
    wxyz = np.random.default_rng(0).normal(size=(4, 25, 4))
    expected = Rotation.from_quat(wxyz.reshape(-1, 4), scalar_first=True).as_matrix().reshape(4, 25, 3, 3)
    found = matrix_from_wxyz(torch.tensor(wxyz * length, dtype=dtype))
    assert found.dtype == dtype
    np.testing.assert_allclose(found, expected, atol=tolerance)


@PRECISIONS
@pytest.mark.parametrize("angle", [0, 1e-9, 1e-4, 0.05, 0.3])
def test_a_turn_is_a_rotation_near_the_exponential_map_and_is_undone_by_its_negative(dtype, tolerance, angle):
    turn = torch.tensor([2, -3, 6], dtype=dtype) / 7 * angle
    matrix = matrix_from_turn(turn)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(3), atol=tolerance)
    np.testing.assert_allclose(matrix @ matrix_from_turn(-turn), np.eye(3), atol=tolerance)
    exact = Rotation.from_rotvec(turn.double().numpy()).as_matrix()
    np.testing.assert_allclose(matrix, exact, atol=angle**3 / 12 + tolerance)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("angle", [0, 1e-20, 1e-6, 0.5])
def test_a_turns_jacobian_is_the_numerical_one_down_to_the_identity(dtype, angle):
    turn, steps = torch.tensor([0.3, -0.5, 0.8], dtype=torch.float64) * angle, 1e-6 * torch.eye(3).double()
    numerical = (matrix_from_turn(turn + steps) - matrix_from_turn(turn - steps)) / 2e-6
    found = torch.autograd.functional.jacobian(matrix_from_turn, turn.to(dtype))
    np.testing.assert_allclose(found.permute(2, 0, 1), numerical, atol=1e-6)


def test_rigid_transforms_invert_and_compose():
    a_from_b, b_from_c, points = random_poses(0), random_poses(1), np.random.default_rng(2).normal(size=(20, 3))
    np.testing.assert_allclose(inverse(a_from_b), np.linalg.inv(a_from_b), atol=1e-12)
    np.testing.assert_array_equal(inverse(a_from_b[:, :3]), inverse(a_from_b))
    np.testing.assert_array_equal(square(a_from_b[:, :3]), a_from_b)
    np.testing.assert_allclose(transform(a_from_b @ b_from_c, points), transform(a_from_b, transform(b_from_c, points)))
    np.testing.assert_allclose(transform(inverse(a_from_b[0]), transform(a_from_b[0], points)), points)


def test_a_mounted_camera_sits_at_the_end_of_its_lever():
    facing_x = rigid_from_xyzw(Rotation.from_euler("y", 90, degrees=True).as_quat(), np.array([1.0, 2, 3]))
    ahead = rigid_from_xyzw(np.array([0.0, 0, 0, 1]), np.array([0, 0, 0.1]))
    other = Poses(np.array([0]), facing_x[None]).of(ahead)
    np.testing.assert_allclose(other.world_from_camera[0, :3, 3], [1.1, 2, 3])
