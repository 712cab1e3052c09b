"""Restored frames as H.264 that browsers play."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from splat_thermal.errors import InputError
from splat_thermal.restoring.canvas import Canvas
from splat_thermal.restoring.reel import Picture, Reel

TICKS = 90_000  # A second.
LONGEST_PAUSE = 3600  # Seconds. The file counts a frame's ticks in 32 bits.
LARGEST_SIDE = 4096  # Many decoders go no further.
# A fixed quantiser keeps detail under fast motion, which is just where a rate factor gives it up.
# With no B-frames, each frame's duration in the file is the time until the next is shown.
X264 = {"preset": "superfast", "qp": "14", "bf": "0", "colorspace": "bt709", "color_range": "tv"}
X264 |= {"color_primaries": "bt709", "color_trc": "iec61966-2-1"}  # The colour maps are sRGB.


def write_video(reel: Reel, path: Path, canvas: Canvas) -> None:
    """Each frame lasts until the next, so that a gap in the recording is a pause. Stills last equally long."""
    if max(canvas.size) > LARGEST_SIDE:
        size = "x".join(map(str, canvas.size))
        raise InputError(f"The video would be {size}, and players stop at {LARGEST_SIDE} a side. Lower scale.")
    rate = reel.settings.fps or (1 if reel.path.stills else 1 / reel.path.period)
    lasts = np.full(len(reel), 1 / rate)
    if not reel.path.stills:
        lasts[:-1] = np.minimum(np.diff(reel.stamps_ns) * 1e-9 * reel.settings.slow, LONGEST_PAUSE)
    ticks, order = np.round(np.append(0, lasts.cumsum()) * TICKS).astype(np.int64), np.arange(len(reel) + 1)
    ticks = np.maximum.accumulate(ticks - order) + order  # No two frames may share a tick.

    with av.open(str(path), "w", "mp4", {"movflags": "faststart"}) as container:
        container.metadata["comment"] = reel.description
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), X264)
        codec, reformatter = stream.codec_context, VideoReformatter()
        (codec.width, codec.height), codec.pix_fmt, codec.thread_type = canvas.size, "yuv420p", "FRAME"
        stream.time_base = codec.time_base = Fraction(1, TICKS)

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                assert packet.pts is not None
                packet.duration = int(ticks[ticks.searchsorted(packet.pts) + 1] - packet.pts)
                container.mux(packet)

        def write(picture: Picture) -> None:
            rgb = av.VideoFrame.from_ndarray(canvas(picture), "rgb24")
            frame = reformatter.reformat(rgb, format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            frame.pts, frame.time_base = int(ticks[picture.index]), Fraction(1, TICKS)
            encode(frame)

        reel.play(write)
        encode(None)
