"""Writes a stretch of a video as an MP4 file that any player shows."""

from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain
from typing import BinaryIO

import av

from clipcut.errors import PictureError
from clipcut.media.videos import Frame, frames_between

_TICKS_A_SECOND = 90_000
_BT601, _LIMITED_RANGE = 6, 1


def write_clip(path: str, start: float, end: float, file: BinaryIO) -> tuple[float, float]:
    """Returns the times in the source at which the clip really starts and ends. It has no sound.

    It is encoded again, since copied packets could start only at a key frame.
    """
    with closing(frames_between(path, start, end)) as frames:
        if not (first := next(frames, None)):
            raise PictureError(f"{path} has no frame from {start:g} to {end:g} s")
        return first.time, _encode(first, chain([first], frames), file)


def _encode(first: Frame, frames: Iterator[Frame], file: BinaryIO) -> float:
    shown, last_tick, end = first.as_shown(), -1, first.time
    with av.open(file, "w", format="mp4") as container:
        rate = Fraction(1 / first.seconds).limit_denominator(1001)
        stream = container.add_stream("h264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height = (max(2, side - side % 2) for side in (shown.width, shown.height))
        codec.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", Fraction(1, _TICKS_A_SECOND), "AUTO"
        codec.colorspace = _BT601 if shown.format.is_rgb else shown.colorspace
        codec.color_range = _LIMITED_RANGE
        for frame in frames:
            converted = frame.as_shown().reformat(codec.width, codec.height, "yuv420p", dst_color_range=_LIMITED_RANGE)
            converted.pts = last_tick = max(last_tick + 1, round((frame.time - first.time) * _TICKS_A_SECOND))
            converted.time_base, converted.pict_type = codec.time_base, av.video.frame.PictureType.NONE
            container.mux(stream.encode(converted))
            end = frame.time + frame.seconds
        container.mux(stream.encode())
    return round(end, 6)
