import struct

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from siam_tracker_core.imaging.intensity import IntensityScaler
from siam_tracker_core.io.frame_source import SourceFrame
from siam_tracker_core.io.sources import open_frame_source
from siam_tracker_core.io.video_writer import OUTPUT_SUFFIXES, open_video_writer

from .synthetic_video import draw_numbered_frame, read_frame_number, write_numbered_video, write_video

FORMATS = [("mp4", "h264"), ("mkv", "h264"), ("ts", "h264"), ("avi", "h264"), ("mkv", "mjpeg"), ("avi", "mjpeg")]


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
def test_a_video_gives_its_frames_and_times_from_the_start_each_time(tmp_path, caplog, suffix, codec):
    source = open_frame_source(write_numbered_video(tmp_path / f"vidéo 1:2.{suffix}", codec=codec, fps=20))
    assert (source.frame_count, source.fps) == (40, 20)
    assert [read_frame_number(image) for image in source] == list(range(40))
    frames = list(source.read_frames(5, 9))
    assert [(frame.number, read_frame_number(frame.image)) for frame in frames] == [(n, n) for n in range(5, 10)]
    assert_allclose([frame.time_s for frame in frames], np.arange(5, 10) / 20, atol=1e-3)
    assert not caplog.text
    with pytest.raises(ValueError, match="has no frame 40: its last is 39"):
        list(source.read_frames(40))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_frame_rate_skips_no_number(tmp_path, caplog, suffix):
    times = [0, 1, 2, 9, 10, 14, 15, 30]
    frames = list(open_frame_source(write_numbered_video(tmp_path / f"a.{suffix}", 8, times=times)).read_frames())
    assert [frame.number for frame in frames] == list(range(8))
    assert_allclose([frame.time_s for frame in frames], np.array(times) / 30, atol=1e-3)
    assert not caplog.text


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
def test_zeroed_bytes_give_right_numbers_and_a_warning_or_an_error(tmp_path, caplog, suffix, codec):
    path = write_numbered_video(tmp_path / f"a.{suffix}", 60, codec=codec)
    data = path.read_bytes()
    for position in np.linspace(0.15, 0.75, 7) * len(data):
        path.write_bytes(data[: int(position)] + bytes(4096) + data[int(position) + 4096 :])
        caplog.clear()
        frames, error = [], None
        try:
            frames.extend(open_frame_source(path).read_frames())
        except ValueError as caught:
            error = str(caught)
        wrong = [frame.number for frame in frames if read_frame_number(frame.image) != frame.number]
        assert not wrong or wrong[-1] - wrong[0] < 10  # concealed pixels, until the next key frame
        if error:
            assert suffix == "avi"
            assert "a.avi is corrupt at frame" in error
        else:
            assert (frames[-1].number, read_frame_number(frames[-1].image)) == (59, 59)
            assert "is corrupt" in caplog.text or (len(frames) == 60 and not wrong)


@pytest.mark.parametrize(("suffix", "codec"), [each for each in FORMATS if each[0] != "ts"])
def test_a_truncated_video_gives_its_frames_and_then_an_error(tmp_path, suffix, codec):
    path = write_numbered_video(tmp_path / f"a.{suffix}", codec=codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    frames = []
    with pytest.raises(ValueError, match=rf"a\.{suffix} is truncated or corrupt: \d+ of 40 frames"):
        frames.extend(open_frame_source(path))
    assert 15 < len(frames) < 40


def test_the_rotation_flag_is_applied(tmp_path):
    image = np.zeros((48, 64, 3), np.uint8)
    image[:, :32] = 230
    path = write_video(tmp_path / "phone.mp4", [image])
    data = bytearray(path.read_bytes())
    # The track header's matrix, as a phone held upright writes it: a quarter turn clockwise.
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(data)
    (frame,) = open_frame_source(path)
    assert frame.shape == (64, 48, 3)
    assert frame[:24].mean() > 200 > 20 > frame[40:].mean()


def test_a_video_trimmed_without_encoding_is_not_reported_as_truncated(tmp_path):
    path = write_numbered_video(tmp_path / "trimmed.mp4", codec="mpeg4", fps=20)
    data = bytearray(path.read_bytes())
    # An edit list that shows 1.5 s, from 0.5 s on, in the movie's and the track's own units of time.
    movie_rate, track_rate = (struct.unpack_from(">I", data, data.index(box) + 16)[0] for box in (b"mvhd", b"mdhd"))
    struct.pack_into(">2I", data, data.index(b"elst") + 12, movie_rate * 3 // 2, track_rate // 2)
    path.write_bytes(data)
    assert [read_frame_number(image) for image in open_frame_source(path)] == list(range(10, 40))


def test_a_16_bit_video_is_scaled_as_16_bit_images_are(tmp_path):
    images = [draw_numbered_frame(number)[..., 0] + np.uint16(29440) for number in range(1, 4)]
    path, scaler = write_video(tmp_path / "thermal.mkv", images, "ffv1", pixel_format="gray16le"), IntensityScaler()
    assert_array_equal(list(open_frame_source(path)), [scaler.convert_image(np.dstack([each] * 3)) for each in images])


@pytest.mark.parametrize(("name", "content"), [("a.mp4", b""), ("a.mp4", b"junk" * 99), ("a.txt", b"1,2,3,4\n" * 999)])
def test_a_file_that_is_no_video_is_rejected(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} cannot be read as a video"):
        open_frame_source(tmp_path / name)


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_the_writer_keeps_every_pixel_of_an_odd_size(tmp_path, suffix):
    image, path = np.full((47, 63, 3), (40, 90, 160), np.uint8), tmp_path / f"a{suffix}"
    image[-1], image[:, -1] = 255, 255
    frames = [SourceFrame(number, None, image.copy()) for number in range(7, 12)]
    with open_video_writer(path, 30000 / 1001, frames[0]) as write_frame:
        for frame in frames:
            write_frame(frame, {})
    source = open_frame_source(path)
    written = list(source)
    assert (len(written), written[0].shape, source.fps) == (5, (48, 64, 3), pytest.approx(29.97, abs=0.01))
    assert min(written[0][46].min(), written[0][:, 62].min()) > 200
    assert_allclose(written[0][20, 20], (40, 90, 160), atol=5)
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
