"""Rotations in torch. Quaternions are w, x, y, z, and need not have unit length."""

import torch
from torch import Tensor


def _quadratic_form() -> Tensor:
    """`[16, 9]`: a rotation matrix is linear in the products of its quaternion's components."""
    form, eye = torch.zeros(4, 4, 3, 3, dtype=torch.float64), torch.eye(3, dtype=torch.float64)
    form[0, 0] = eye
    form[0, 1:] = 2 * torch.linalg.cross(eye[:, None], eye[None]).mT
    form[1:, 1:] = 2 * torch.einsum("ai,bj->abij", eye, eye) - torch.einsum("ab,ij->abij", eye, eye)
    return form.reshape(16, 9)


_FORM = _quadratic_form()


def matrix_from_wxyz(wxyz: Tensor) -> Tensor:
    """`[..., 4]` to `[..., 3, 3]`, in a handful of operations: a step of the fit calls it on tiny tensors."""
    products = (wxyz[..., :, None] * wxyz[..., None, :]).flatten(-2)
    return (products @ _FORM.to(wxyz) / wxyz.square().sum(-1, keepdim=True)).unflatten(-1, (3, 3))


def matrix_from_turn(turn: Tensor) -> Tensor:
    """A small rotation `[..., 3]`, in radians about its axis, as a matrix.

    This is the Cayley map. It matches the exponential map to second order and has no branch at zero.
    """
    return matrix_from_wxyz(torch.nn.functional.pad(turn / 2, (1, 0), value=1.0))
