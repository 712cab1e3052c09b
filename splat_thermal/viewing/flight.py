"""The 3D view. The server draws it, but for the Gaussians that a browser may draw itself while its camera moves."""

from functools import lru_cache

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from splat_thermal.exports.splats import Splats
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import rigid
from splat_thermal.quality.colours import Palette
from splat_thermal.viewing.pacing import Changes, Ladder
from splat_thermal.viewing.scene import Scene

UP = np.array([0.0, -1.0, 0.0])
FINEST = 1.5  # Times the recording's own focal length: there is no more detail to draw.
WIDEST = 2.5  # The slope of the view's corners. A very long or tall window is zoomed in to keep to it.
LONGEST = 1280  # Pixels.
MOST_SEGMENTS = 4000
HALF_DEPTH = 30.0  # viser holds covariances in float16. In units that make this the typical depth, they fit.
TINT = 80, 220, 255


@lru_cache(8)
def _pinhole(width: int, height: int, slope: float) -> Lens:
    """`slope` is that of the top edge. A lens keeps its rays, which take long to find."""
    return Lens(width, height, (height / 2 / slope, height / 2 / slope, (width - 1) / 2, (height - 1) / 2))


class Flight:
    def __init__(self, client: viser.ClientHandle) -> None:
        self.camera, self.nodes = client.camera, client.scene
        self.changed, self.ladder = Changes(), Ladder()
        self.root = self.nodes.add_frame("/scene", show_axes=False)
        self.path = self.nodes.add_frame("/scene/path", show_axes=False)
        self.splats: viser.GaussianSplatHandle | None = None
        self.drawn: tuple[np.ndarray, Lens, np.ndarray] | None = None  # The last picture's pose, lens and counts.

    def look_from(self, scene: Scene, frame: int) -> None:
        """With all of that frame in view."""
        pose, lens = scene.cameras[frame], scene.model.lens
        self.camera.fov = 2 * np.arctan(0.55 * max(lens.height, lens.width / self.camera.aspect) / lens.focal)
        self._look(scene, pose[:3, 3], pose[:3, 3] + scene.depth * pose[:3, 2], -pose[:3, 1])

    def step_back(self, scene: Scene, frame: int) -> None:
        positions, pose = scene.cameras[:, :3, 3], scene.cameras[frame]
        centre, ahead = positions.mean(0), scene.cameras[:, :3, 2].mean(0) + 0.1 * pose[:3, 2]
        reach = np.linalg.norm(positions - centre, axis=1).max() + 0.1 * scene.depth
        distance, back = reach / np.sin(self.camera.fov / 2), 0.3 * UP - ahead / np.linalg.norm(ahead)
        self._look(scene, centre + distance * back, centre, -pose[:3, 1])

    def _look(self, scene: Scene, position: np.ndarray, target: np.ndarray, top: np.ndarray) -> None:
        """The horizon is level, unless the view is too steep to have one."""
        steep = abs((target - position) @ UP) > 0.9 * np.linalg.norm(target - position)
        self.camera.near, self.camera.far = 0.02 * scene.depth, 3000 * scene.depth
        self.camera.position, self.camera.look_at, self.camera.up_direction = position, target, top if steep else UP

    def show_path(self, scene: Scene, frame: int) -> None:
        if self.changed("path", scene):
            count = len(scene.cameras)
            points = scene.cameras[np.linspace(0, count - 1, min(count, MOST_SEGMENTS)).astype(int), :3, 3]
            segments, lens = np.stack([points[:-1], points[1:]], 1), scene.model.lens
            self.nodes.add_line_segments("/scene/path/line", segments, TINT, thickness=2, thickness_units="screen")
            self.frustum = self.nodes.add_camera_frustum(
                "/scene/path/camera",
                2 * np.arctan(lens.height / 2 / lens.focal),
                lens.width / lens.height,
                scale=0.04 * scene.depth,
                thickness=2,
                thickness_units="screen",
                color=TINT,
            )
        if self.changed("camera", scene, frame):
            self.frustum.position = scene.cameras[frame, :3, 3]
            self.frustum.wxyz = Rotation.from_matrix(scene.cameras[frame, :3, :3]).as_quat(scalar_first=True)

    def hide(self) -> None:
        self.root.visible = False
        self.changed("view")

    def draw(self, scene: Scene, palette: Palette, splats: bool) -> None:
        camera, self.root.visible = self.camera, True
        if camera.fov > (widest := 2 * np.arctan(WIDEST / np.hypot(1, camera.aspect))) + 1e-3:
            camera.fov = widest
        pose = rigid(Rotation.from_quat(camera.wxyz, scalar_first=True).as_matrix(), camera.position)
        place = (pose[:3] / (1, 1, 1, scene.depth)).round(4).tolist()
        moved = self.changed("view", place, round(camera.fov, 4), round(camera.aspect, 2))
        if self.changed("look", scene, palette, splats) or moved:
            self.ladder.restart()
            if self.splats and not splats:
                self.splats.remove()
                self.splats = None
            if self.splats and moved and not self.splats.visible:
                self.splats.visible = True
                background = scene.model.units.to_counts(scene.model.gaussians.background.detach())
                self.nodes.set_background_image(palette(background.cpu().numpy()), "png")
        drafts = not (self.splats and self.splats.visible)
        self.ladder.climb(lambda scale: self._picture(scene, palette, pose, scale), drafts)
        if self.ladder.whole and self.changed("splats", scene, palette, splats) and splats:
            self._send_splats(scene, palette)

    def _picture(self, scene: Scene, palette: Palette, pose: np.ndarray, scale: float) -> None:
        aspect = self.camera.aspect
        slope = round(float(min(np.tan(self.camera.fov / 2), WIDEST / np.hypot(1, aspect))), 5)
        height = scale * min(
            self.camera.image_height, 2 * slope * FINEST * scene.model.lens.focal, LONGEST / max(aspect, 1)
        )
        lens = _pinhole(max(round(height * aspect), 2), max(round(height), 2), slope)
        self.drawn = pose, lens, scene.render(pose, lens)
        self.nodes.set_background_image(palette(self.drawn[2]), "jpeg", jpeg_quality=95 if scale == 1 else 80)
        if self.splats:
            self.splats.visible = False

    def _send_splats(self, scene: Scene, palette: Palette) -> None:
        splats, zoom = Splats.of(scene.model, scene.framing), HALF_DEPTH / scene.depth
        shapes = splats.means * zoom, _within_float16(splats.covariances * zoom**2)
        looks = palette(splats.counts), splats.opacities[:, None]
        self.splats = self.nodes.add_gaussian_splats("/scene/splats", *shapes, *looks, scale=1 / zoom, visible=False)

    def pick(self, scene: Scene, shares: tuple[float, float]) -> tuple[np.ndarray, np.ndarray] | None:
        """The counts and the point at a place in the picture, given as shares of its width and height."""
        assert self.drawn
        pose, lens, counts = self.drawn
        x, y = (
            min(max(int(share * side), 0), side - 1) for share, side in zip(shares, counts.shape[::-1], strict=True)
        )
        point = scene.point(pose, lens, x, y)
        return None if point is None else (counts[y, x], point)

    def mark(self, point: np.ndarray, words: str) -> None:
        size = float(0.03 * np.tan(self.camera.fov / 2) * np.linalg.norm(point - self.camera.position))
        self.nodes.add_point_cloud(
            "/scene/mark", np.zeros((1, 3)), TINT, point_size=size, point_shape="circle", position=point
        )
        self.nodes.add_label("/scene/value", words, position=point, anchor="bottom-left")


def _within_float16(covariances: np.ndarray) -> np.ndarray:
    """The few that are too large, on the backdrop, shrink."""
    return covariances / np.maximum(covariances.max((1, 2), keepdims=True) / 6e4, 1)
