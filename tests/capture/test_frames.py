import av
import cv2
import numpy as np
import pytest
from PIL import Image

from splat_thermal.capture.sources import open_frames
from splat_thermal.errors import InputError
from tests.capture.writers import write_video

RAMP = np.tile(np.arange(7000, 7256, dtype=np.uint16), (16, 1))
GREY = (RAMP - 7000).astype(np.uint8)
PALETTE = cv2.applyColorMap(GREY, cv2.COLORMAP_INFERNO)
SPECKLE = np.random.default_rng(0).integers(0, 256, (12, 32, 48), np.uint8)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


@pytest.mark.parametrize(
    ("name", "kind", "image", "expected"),
    [
        ("a.png", "PNG", RAMP, RAMP),
        ("a.TIFF", "TIFF", RAMP.astype(">u2"), RAMP),
        ("a.tif", "TIFF", RAMP.astype(np.int32), RAMP.astype(np.int32)),
        ("a.tiff", "PNG", RAMP, RAMP),
        ("a.pgm", "PPM", RAMP, RAMP),
        ("a.bmp", "BMP", GREY, GREY),
        *(("a.png", "PNG", np.dstack([GREY] * channels), GREY) for channels in (2, 3, 4)),
    ],
)
def test_every_level_of_a_ramp_survives(tmp_path, name, kind, image, expected):
    Image.fromarray(image).save(tmp_path / name, kind)
    assert (tmp_path / name).read_bytes().startswith(b"MM") == (image.dtype.byteorder == ">")
    np.testing.assert_array_equal(open_frames(tmp_path)[0], expected, strict=True)


@pytest.mark.parametrize(
    "stems", [("frame1", "Frame2", "frame10"), ("9.99", "10.25", "10.5"), ("a_9_b", "a_10_a", "b")]
)
def test_frames_come_in_natural_order_and_other_files_are_ignored(tmp_path, stems):
    for value, stem in enumerate(stems):
        Image.fromarray(RAMP + value).save(tmp_path / f"{stem}.png")
    for name in (".DS_Store", "._frame1.png", "Thumbs.db", "times.txt"):
        (tmp_path / name).write_text("other")
    frames = open_frames(tmp_path)
    assert frames.names == stems
    assert [frames[index][0, 0] for index in range(len(frames))] == [7000, 7001, 7002]
    later = frames.only(np.array([False, True, True]))
    assert later[0][0, 0] == 7001
    assert later.identity != frames.identity


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "holds no frames"),
        ([RAMP, RAMP[:, :100]], "0.tiff is 256x16 uint16, 1.tiff is 100x16 uint16"),
        ([RAMP, GREY], "1.tiff is 256x16 uint8"),
        ([PALETTE], "in colour"),
        ([RAMP[:8]], "256x8"),
    ],
)
def test_a_bad_folder_is_refused_with_the_cause(tmp_path, images, message):
    for index, image in enumerate(images):
        cv2.imwrite(tmp_path / f"{index}.tiff", image)
    with pytest.raises(InputError, match=message):
        open_frames(tmp_path)


@pytest.mark.parametrize("suffix", ["png", "tiff", "jpg"])
def test_a_truncated_frame_is_named(tmp_path, suffix):
    for index in range(3):
        Image.fromarray(SPECKLE[index]).save(tmp_path / f"{index}.{suffix}")
    cut_short(tmp_path / f"2.{suffix}")
    with pytest.raises(InputError, match=f"2.{suffix}"):
        open_frames(tmp_path).sample(3)


@pytest.mark.parametrize(("images", "pixels"), [(SPECKLE, "gray"), (SPECKLE + np.uint16(23_000), "gray16le")])
def test_a_lossless_video_is_exact_and_is_decoded_once(tmp_path, monkeypatch, images, pixels):
    path = write_video(tmp_path / "Gebäude (2).mkv", images, "ffv1", pixels)
    assert len(open_frames(path)) == 12
    monkeypatch.delattr("splat_thermal.capture.formats.video._image")
    frames = open_frames(path)
    np.testing.assert_array_equal([frames[index] for index in (11, 0, 5)], images[[11, 0, 5]], strict=True)


def test_a_compressed_video_keeps_its_levels_and_a_new_file_is_read_anew(tmp_path):
    for levels in ([0, 60, 255], [200, 10, 90, 128]):
        images = [np.full((32, 48, 3), level, np.uint8) for level in levels]
        frames = open_frames(write_video(tmp_path / "raw.mp4", images, "mpeg4", "yuv420p"))
        np.testing.assert_allclose([frames[index].mean() for index in range(len(frames))], levels, atol=2)


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}], ids=["index_last", "index_first"])
def test_a_truncated_video_is_refused(tmp_path, options):
    cut_short(write_video(tmp_path / "raw.mp4", SPECKLE, "mpeg4", "yuv420p", **options))
    with pytest.raises(InputError, match=r"raw\.mp4.*cut short"):
        open_frames(tmp_path / "raw.mp4")


def test_a_false_colour_video_is_refused(tmp_path):
    with pytest.raises(InputError, match="in colour"):
        open_frames(write_video(tmp_path / "raw.mp4", [PALETTE] * 3, "mpeg4", "yuv420p"))


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_video_of_fewer_than_sixteen_bits_keeps_its_counts(tmp_path, bits):
    counts = np.random.default_rng(0).integers(0, 2**bits, (32, 64), dtype=np.uint16)
    with av.open(tmp_path / "raw.mkv", "w") as container:
        stream = container.add_stream("ffv1", 30, width=64, height=32, pix_fmt=f"gray{bits}le")
        frame = av.VideoFrame(64, 32, f"gray{bits}le")
        frame.planes[0].update(counts.tobytes())
        container.mux([*stream.encode(frame), *stream.encode()])
    np.testing.assert_array_equal(open_frames(tmp_path / "raw.mkv")[0], counts)
