"""What a recording holds, in a line for each thing."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.capture.coverage import span
from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.checking.poses import Verdict
from splat_thermal.errors import InputError
from splat_thermal.fitting.first_values import guessed_timing
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings.run import SensorSettings
from splat_thermal.sfm.flow import Flow
from splat_thermal.sfm.sighted import apart, neighbours

SAMPLED = 32  # Frames, or steps between frames.
GAP = 1.5  # Times the usual step.
MOST_CLIPPED = 0.01  # The share of pixels.
LEAST_SPEED = 2.0  # Pixels a second.
SPEED_SPAN = 0.1  # Seconds. Over less, the poses' jitter would count as speed.
WARNING = "Warning"

Line = tuple[str, str]


def frame_lines(capture: Capture, sensor: SensorSettings) -> Iterator[Line]:
    stream, lens = capture.thermal, capture.thermal.lens
    yield "Frames", f"{len(stream):,} of {lens.width}x{lens.height}, from {span(stream.stamps_ns)}"
    yield "Rate", f"Stills, {stream.period:.3g} s apart" if stream.stills else _rate(stream.stamps_ns)
    yield from _values(capture)
    across = np.degrees(np.ptp(np.arctan(lens.rays[lens.height // 2, :, 0].numpy())))
    known = f"{lens.model}, with a focal length of {lens.focal:.0f} px, and {across:.0f} degrees across"
    yield "Lens", known if capture.calibrated else "None is given: train will estimate it"
    others = [f"a monochrome camera of {len(mono):,} frames" for mono in capture.mono]
    others += [f"a slow pass of {len(capture.slow.thermal):,} frames"] if capture.slow else []
    others += [f"an IMU of {len(capture.imu.stamps_ns):,} readings"] if capture.imu else []
    if others:
        yield "Also", "; ".join(others)
    if not stream.stills:
        yield from _blur(stream, sensor, posed=capture.poses is not None or len(capture.mono) == 2)


def _rate(stamps_ns: np.ndarray) -> str:
    steps = np.diff(stamps_ns) * 1e-9
    gaps = steps[steps > GAP * (period := np.median(steps))]
    found = f"gaps: {len(gaps):,}, the longest {1000 * gaps.max():,.0f} ms" if len(gaps) else "no gaps"
    return f"{1 / period:.4g} a second; {found}"


def _values(capture: Capture) -> Iterator[Line]:
    counts, mask = capture.thermal.frames.sample(SAMPLED), capture.thermal.mask
    counts = counts[:, mask] if mask is not None and mask.shape == counts.shape[1:] else counts
    ends = np.array([counts.min(), *np.percentile(counts.ravel()[::7], [0.5, 99.5]), counts.max()])
    least, low, high, most = (f"{value:,.5g}" for value in capture.values.shown(ends))
    if ends[0] == ends[-1]:
        raise InputError(f"The frames show nothing: their pixels are all {least}.")
    depth = "" if counts.dtype.kind == "f" else f", in {8 * counts.itemsize} bits"
    yield "Values", f"{least} to {most} {capture.values.unit}{depth}; 99% lie from {low} to {high}"
    if (clipped := np.isin(counts[..., ::7], ends[[0, -1]]).mean()) > MOST_CLIPPED:
        yield WARNING, f"{clipped:.0%} of the pixels are clipped at {least} or {most}. The fit takes them as they are."


def _blur(stream: Stream, sensor: SensorSettings, posed: bool) -> Iterator[Line]:
    steps = apart(stream.only(neighbours(len(stream), SAMPLED)), 2)
    flow = Flow.of(steps)
    followed = flow.joined[::2]
    speeds = (np.diff(flow.travel()) / (np.diff(steps.stamps_ns) * 1e-9))[::2][followed]
    if followed.mean() < 0.5:
        advice = "The poses may go untested." if posed else "Finding poses may fail: give them with data.poses."
        yield WARNING, f"The image could be followed in only {followed.sum()} of {len(followed)} steps. {advice}"
    if not followed.any():
        return
    timing, usual, fastest = guessed_timing(sensor, stream), np.median(speeds), speeds.max()
    yield "Image", f"It moves {usual:,.0f} px a second, and up to {fastest:,.0f}"
    for label, seconds, given, cause in [
        ("Blur", timing.tau, sensor.tau, "lag"),
        ("Skew", timing.readout, sensor.readout, "readout"),
    ]:
        cause = f"a {'guessed ' * (given is None)}{cause} of {1000 * seconds:.3g} ms"
        yield label, f"{usual * seconds:.1f} px, and up to {fastest * seconds:.1f}, from {cause}"
    if fastest < LEAST_SPEED:
        yield WARNING, "The image hardly moves. The camera must travel, or its fixed pattern passes for the scene."


def pose_lines(poses: Poses | None) -> Iterator[Line]:
    if poses is None:
        yield "Poses", "None are given: train will estimate them"
        return
    stamps_ns, matrices = poses.stamps_ns, poses.world_from_camera
    rate = f"; {_rate(stamps_ns)}" if len(stamps_ns) > 1 else ""
    yield "Poses", f"{len(stamps_ns):,}, from {span(stamps_ns)}{rate}"
    marks = np.unique((stamps_ns - stamps_ns[0]) // round(SPEED_SPAN * 1e9), return_index=True)[1]
    if len(marks) > 1:
        seconds, turns = np.diff(stamps_ns[marks]) * 1e-9, Rotation.from_matrix(matrices[marks, :3, :3])
        speeds = np.linalg.norm(np.diff(matrices[marks, :3, 3], axis=0), axis=1) / seconds
        rates = np.degrees((turns[:-1].inv() * turns[1:]).magnitude()) / seconds
        usual, most = (f"{of(speeds):.3g} m/s and {of(rates):.3g} deg/s" for of in (np.median, np.max))
        yield "Speed", f"{usual}, and up to {most}, if the poses are in metres"


def verdict_lines(verdict: Verdict, frames: int) -> Iterator[Line]:
    yield "Covered", f"{len(verdict.capture.thermal):,} of {frames:,} frames have a pose"
    if verdict.time_offset is not None:
        yield "Clock", f"The poses' time is a frame's timestamp {1000 * verdict.time_offset:+.1f} ms"
    if verdict.miss is None:
        yield "Fit", "The poses were not tested against the image's motion"
    else:
        yield "Fit", f"The poses miss the image's motion by {verdict.miss:.2f} px, where it moves {verdict.travel:.0f}"
