"""Each awkward video gives the frames that a player shows."""

from fractions import Fraction
from itertools import permutations

import av
import numpy as np
import pytest
from PIL import Image

from clipcut.demo.scenes import draw_scene
from clipcut.errors import PictureError
from clipcut.media.videos import frame_at, needs_correction, sample_frames
from helpers import write_video

CLEAN = draw_scene("sunny day", 1)
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])  # BT.2087


def frames_of(path, fps=1):
    return {frame.time: frame.picture().image for frame in sample_frames(str(path), fps)}


def difference(image, twin):
    return np.abs(np.asarray(image, float) - np.asarray(twin, float)).mean()


def assert_found_again(path, frames):
    for time, image in frames.items():
        assert frame_at(str(path), time).image.tobytes() == image.tobytes()


@pytest.mark.parametrize("ending", ["mp4", "mkv", "mts", "ts", "wmv", "avi", "mpg"])
@pytest.mark.slow
def test_sampled_frames_can_be_found_again(tmp_path, ending):
    path = write_video(tmp_path / f"drive.{ending}", ["fog", "night", "snow"])
    frames = frames_of(path, 2)
    assert list(frames) == [0, 0.5, 1, 1.5, 2, 2.5]
    assert_found_again(path, frames)
    assert not needs_correction(str(path))


@pytest.mark.parametrize("starts", [(0, 0, 0), (5000, 2, 5000)])
@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
@pytest.mark.slow
def test_joined_clips_follow_each_other(tmp_path, starts, codec):
    clips = [
        write_video(tmp_path / f"{weather}.ts", [weather] * 2, codec=codec, start=start)
        for weather, start in zip(["fog", "night", "snow"], starts, strict=True)
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(clip.read_bytes() for clip in clips))
    frames, apart = frames_of(joined, 2), [image for clip in clips for image in frames_of(clip, 2).values()]
    assert list(frames) == [at / 2 for at in range(12)]
    assert [image.tobytes() for image in frames.values()] == [image.tobytes() for image in apart]
    assert_found_again(joined, frames)
    assert needs_correction(str(joined))


def grey_clip(path, codec, frames):
    with av.open(str(path), "w", format="mpegts") as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48)
        for _ in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48), "grey"))))
        container.mux(stream.encode())
    return path.read_bytes()


@pytest.mark.parametrize("lengths", [(3, 30), (30, 3), (30, 30), (3, 3)])
@pytest.mark.parametrize("codecs", list(permutations(["mpeg2video", "libx264", "mpeg4"], 2)))
def test_a_joined_clip_in_another_codec_is_never_lost_silently(tmp_path, codecs, lengths):
    clips = [grey_clip(tmp_path / "clip.ts", *each) for each in zip(codecs, lengths, strict=True)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(clips))
    with pytest.raises(PictureError, match="another codec"):
        frames_of(joined)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_turned_or_mirrored_video_is_shown_as_its_matrix_says(tmp_path, degrees, is_mirrored):
    (plain,) = frames_of(write_video(tmp_path / "plain.mp4", ["snow"])).values()
    path = write_video(
        tmp_path / "v.mp4", ["snow"], adjust=lambda s: s.set_display_rotation(degrees, hflip=is_mirrored)
    )
    shown = plain.rotate(degrees, expand=True)
    assert frames_of(path)[0] == (shown.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if is_mirrored else shown)
    assert needs_correction(str(path)) == is_mirrored


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
@pytest.mark.slow
def test_a_held_last_frame_is_whole_and_a_cut_file_is_not(tmp_path, ending):
    assert list(frames_of(write_video(tmp_path / f"held.{ending}", ["fog"] * 2, last_seconds=30))) == [0, 1]
    path = write_video(
        tmp_path / f"cut.{ending}",
        ["fog", "night", "snow", "rain"] * 2,
        options={"movflags": "faststart"} if ending == "mp4" else None,
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(PictureError, match=r"breaks off after [56]\.\d of 8\.0 s"):
        frames_of(path)


def pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light):
    display = light * 203 / 1000
    scene = display / (display @ [0.2627, 0.6780, 0.0593] + 1e-9)[..., None] ** (0.2 / 1.2)
    return np.where(
        scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.5599
    )


@pytest.mark.parametrize(("encode", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_looks_like_the_picture_that_it_was_made_from(tmp_path, encode, transfer):
    signal = np.asarray(CLEAN) / 255
    light = np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4) @ BT709_TO_BT2020.T
    rgb = av.VideoFrame.from_ndarray((encode(light) * 65_535).astype(np.uint16), "rgb48le")
    with av.open(path := str(tmp_path / "hdr.mp4"), "w") as container:
        stream = container.add_stream("libx265", rate=1, options={"crf": "10", "x265-params": "log-level=none"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = *CLEAN.size, "yuv420p10le", Fraction(1)
        codec.color_primaries, codec.color_trc, codec.colorspace, codec.color_range = 9, transfer, 1, 1
        frame = rgb.reformat(format="yuv420p10le", dst_colorspace="ITU709", dst_color_range="MPEG")
        container.mux([*stream.encode(frame), *stream.encode()])
    with av.open(path) as container:
        untouched = next(container.decode(video=0)).to_image()
    assert difference(frames_of(path)[0], CLEAN) < 8 < difference(untouched, CLEAN) / 2
    assert needs_correction(path)


def test_a_playlist_named_like_a_video_opens_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.mp4", ["fog"])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(PictureError):
        frames_of("list.mp4")
