"""The normal equations of a bundle adjustment, solved with the points eliminated."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

CG_STEPS = 80


class Normal:
    """The unknowns are poses (6 each), shared values and points (3 each). The priors bear on the first two."""

    def __init__(
        self,
        jacobians: tuple[sparse.bsr_array, np.ndarray, sparse.bsr_array],
        misses: np.ndarray,
        of_priors: sparse.csr_array,
        priors: np.ndarray,
    ) -> None:
        poses, shared, points = jacobians
        poses_t, points_t = poses.T, points.T
        mixed = poses_t @ shared
        blocks = [[poses_t @ poses, mixed], [mixed.T, shared.T @ shared]]
        self.cameras = sparse.block_array([[sparse.coo_array(block) for block in row] for row in blocks])
        self.cameras = (self.cameras + of_priors.T @ of_priors).tocsc()
        self.coupling = sparse.vstack([(poses_t @ points).tocsr(), sparse.csr_array((points_t @ shared).T)], "csr")
        self.points = np.zeros((points.shape[1] // 3, 3, 3))
        np.add.at(self.points, points.indices, points.data.mT @ points.data)
        self.camera_slope = np.append(poses_t @ misses, shared.T @ misses) + of_priors.T @ priors
        self.point_slope, self.split = points_t @ misses, poses.shape[1]

    def solve(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The changes of the poses `[N, 6]`, the shared values and the points `[P, 3]`."""
        cameras = self.cameras + sparse.diags_array(damping * self.cameras.diagonal() + 1e-9, format="csc")
        ridge = (damping * np.trace(self.points, axis1=1, axis2=2) / 3 + 1e-9)[:, None, None] * np.eye(3)
        count = len(self.points)
        per_point = sparse.bsr_array((np.linalg.inv(self.points + ridge), np.arange(count), np.arange(count + 1)))
        coupling, coupling_t = self.coupling, self.coupling.T
        # The cameras' own block is a band with a border, so in its natural order it factors without filling in.
        factors = splu(cameras, permc_spec="NATURAL", diag_pivot_thresh=0)
        change, _ = cg(
            LinearOperator(cameras.shape, lambda x: cameras @ x - coupling @ (per_point @ (coupling_t @ x))),
            coupling @ (per_point @ self.point_slope) - self.camera_slope,
            rtol=1e-3,
            maxiter=CG_STEPS,
            M=LinearOperator(cameras.shape, factors.solve),
        )
        shifts = -(per_point @ (self.point_slope + coupling_t @ change))
        return change[: self.split].reshape(-1, 6), change[self.split :], shifts.reshape(-1, 3)
