"""Frames of a video file, as a player shows them. Times are seconds from its start."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from PIL import Image

from clipcut.errors import PictureError
from clipcut.media.colours import from_code_points, is_beyond_srgb
from clipcut.media.files import open_source, unreadable, version_of
from clipcut.media.pictures import Picture

_SLACK = 1e-4
_LONGEST_PAUSE = 3600  # seconds. A longer leap of the clock is the start of another clip
_LOST_AT_A_CUT = 5  # frames. A stream may be cut anywhere, even inside a frame
_LEAST_FRAMES_A_PACKET = 0.4  # interlaced video has a packet for each half of a frame
_TURNS = {  # by the signs of a, b, c and d in FFmpeg's display matrix
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


@dataclass(frozen=True)
class Frame:
    time: float
    share_done: float
    """How much of the file lies before it."""
    seconds: float
    """How long a frame of this video usually lasts."""
    _decoded: av.VideoFrame
    _pixel_aspect: float

    def picture(self) -> Picture:
        frame = self._decoded
        image = frame.to_image(width=round(frame.width * self._pixel_aspect), height=frame.height)
        image = from_code_points(image, frame.color_primaries, frame.color_trc)
        turn = _TURNS.get(self._orientation())
        image = image.rotate(frame.rotation, expand=True) if turn is None else image.transpose(turn)
        return Picture(image, *image.size)

    def as_shown(self) -> av.VideoFrame:
        """The decoded frame itself, unless a player would turn, stretch or convert it."""
        is_plain = self._pixel_aspect == 1 and self._orientation() == (1, 0, 0, 1)
        if is_plain and not self.is_mirrored_or_beyond_srgb():
            return self._decoded
        return av.VideoFrame.from_image(self.picture().image)

    def is_mirrored_or_beyond_srgb(self) -> bool:
        a, b, c, d = self._orientation()
        return a * d < b * c or is_beyond_srgb(self._decoded.color_primaries, self._decoded.color_trc)

    def _orientation(self) -> tuple[int, int, int, int]:
        matrix = self._decoded.side_data.get(SideDataType.DISPLAYMATRIX)
        a, b, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]).tolist() if matrix else (1, 0, 0, 1)
        return a, b, c, d


def sample_frames(path: str, fps: float) -> Iterator[Frame]:
    """The first frame of each 1/fps seconds. Raises after the last of them if the file is not whole."""
    with _opened(path) as video:
        due = 0.0
        for frame in video.frames():
            if frame.time + _SLACK >= due:
                due = (math.floor((frame.time + _SLACK) * fps) + 1) / fps
                yield frame
        video.check_whole()


def frame_at(path: str, time: float) -> Picture:
    with closing(frames_between(path, time, time + 3 * _SLACK)) as frames:
        for frame in frames:
            return frame.picture()
    raise PictureError(f"the video has no frame at {time} s")


def frames_between(path: str, start: float, end: float) -> Generator[Frame, None, None]:
    """From `start` until before `end`."""
    # Some formats cannot seek, and others land past the frame. Reading from the start always works.
    for seeking in (True, False):
        with _opened(path) as video:
            if seeking:
                video.seek(start)
            has_passed_start, count = not seeking, 0
            for frame in video.frames():
                has_passed_start |= frame.time <= start + _SLACK
                if not has_passed_start or frame.time + _SLACK >= end:
                    break
                if frame.time + _SLACK >= start:
                    count += 1
                    yield frame
            if count:
                return


def needs_correction(path: str) -> bool:
    """Whether a plain decoder gives other frames than a player shows. True also where that cannot be told."""
    try:
        with _opened(path) as video:
            first = next(video.frames(), None)
            is_joined = video.may_be_joined and any(key.shift for key in _key_frames(path, version_of(path)))
            return is_joined or not first or first.is_mirrored_or_beyond_srgb()
    except PictureError:
        return True


class _KeyFrame(NamedTuple):
    time: float
    byte: int
    shift: int


class _Video:
    """One pass over a file's video stream.

    MPEG transport and program streams can be joined end to end, and each clip has its own clock. Their packets are
    shifted onto one timeline.
    """

    def __init__(self, path: str, container: InputContainer, stream: av.VideoStream) -> None:
        self._path, self._container, self._stream = path, container, stream
        self.may_be_joined = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self._tick = float(stream.time_base or 0)
        self._start = (stream.start_time or 0) * self._tick
        self._frame_seconds = 1 / float(stream.guessed_rate or 25)
        self._shift = 0  # in ticks
        self._joins: list[int] = []  # the tick at which each further clip starts
        self._frames_by_clip: Counter[int] = Counter()
        self._packets_read = self._packets_damaged = self._frames_read = 0
        self._seconds_read = 0.0

    def frames(self) -> Iterator[Frame]:
        size, byte = self._container.size or 1, 0
        for packet in self._packets():
            try:
                decoded = self._stream.decode(packet)
            except av.InvalidDataError:  # a player goes on too
                self._packets_damaged += 1
                continue
            byte = max(byte, packet.pos or 0)
            for frame in decoded:
                if frame.pts is None:
                    time = self._frames_read * self._frame_seconds
                else:
                    time = frame.pts * self._tick - self._start
                    self._frames_by_clip[bisect_right(self._joins, frame.pts)] += 1
                self._frames_read += 1
                aspect = float(self._stream.sample_aspect_ratio or 1)
                yield Frame(round(time, 6), byte / size, self._frame_seconds, frame, aspect)

    def check_whole(self) -> None:
        """Call it after the last frame."""
        stream, read = self._stream, self._seconds_read
        declared = (self._container.duration or 0) / av.time_base
        has_every_frame = 0 < stream.frames <= self._packets_read  # the last may be held for any time
        if not self.may_be_joined and not has_every_frame and read + self._frame_seconds + 1 < declared:
            raise PictureError(f"the video breaks off after {read:.1f} of {declared:.1f} s")
        if self._packets_damaged > (_LOST_AT_A_CUT if self.may_be_joined else 0):
            raise PictureError(f"{self._packets_damaged:,} of the video's frames are damaged, or in another codec")
        if self.may_be_joined and self._has_lost_a_clip():
            raise PictureError("one of the video's joined clips is damaged, or in another codec")

    def _has_lost_a_clip(self) -> bool:
        """FFmpeg's parser can swallow a clip in another codec without an error, so the clips are counted without it."""
        with _opened(self._path, fflags="+noparse+nofillin") as unparsed:
            packets = Counter(len(unparsed._joins) for packet in unparsed._packets() if packet.pts is not None)
        return len(packets) > 1 and any(
            self._frames_by_clip[clip] < _LEAST_FRAMES_A_PACKET * count for clip, count in packets.items()
        )

    def seek(self, time: float) -> None:
        if self.may_be_joined:  # FFmpeg would search by a clock that repeats
            keys = _key_frames(self._path, version_of(self._path))
            # One key frame early, since the first frames after a seek by bytes can have the wrong times.
            if earlier := [key for key in keys if key.time <= time + _SLACK][:-1]:
                self._container.seek(earlier[-1].byte, unsupported_byte_offset=True)
                self._shift = earlier[-1].shift
        elif self._tick and self._stream.start_time is not None:
            self._container.seek(self._stream.start_time + round(time / self._tick), stream=self._stream)

    def key_frames(self) -> Iterator[_KeyFrame]:
        for packet in self._packets():
            if packet.is_keyframe and packet.pts is not None and packet.pos is not None:
                yield _KeyFrame(packet.pts * self._tick - self._start, packet.pos, self._shift)

    def _packets(self) -> Iterator[av.Packet[av.VideoStream]]:
        if self.may_be_joined:
            yield from self._on_one_timeline(self._container.demux(self._stream))
            return
        packet: av.Packet[av.VideoStream]
        for packet in self._container.demux():  # type: ignore[assignment]  # all streams: the sound may last longer
            if packet.pts is not None and packet.time_base:
                ends = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._seconds_read = max(self._seconds_read, ends)
            if packet.stream is self._stream:
                self._packets_read += packet.size > 0
                yield packet

    def _on_one_timeline(self, packets: Iterable[av.Packet[av.VideoStream]]) -> Iterator[av.Packet[av.VideoStream]]:
        last_dts, end = None, 0
        for packet in packets:
            if packet.pts is not None and packet.dts is not None:
                if last_dts is not None and not 0 <= (packet.dts - last_dts) * self._tick <= _LONGEST_PAUSE:
                    self._shift = end - packet.pts
                    self._joins.append(end)
                last_dts = packet.dts
                packet.pts, packet.dts = packet.pts + self._shift, packet.dts + self._shift
                end = max(end, packet.pts + (packet.duration or round(self._frame_seconds / self._tick)))
            yield packet


@lru_cache(maxsize=32)
def _key_frames(path: str, version: object) -> list[_KeyFrame]:
    with _opened(path) as video:
        return list(video.key_frames())


@contextmanager
def _opened(path: str, **options: str) -> Iterator[_Video]:
    # No protocols: a playlist that is named like a video must not make FFmpeg open other files or hosts.
    options |= {"protocol_whitelist": "none", "merge_pmt_versions": "1"}
    try:
        with open_source(path) as file, av.open(file, "r", options=options) as container:
            cover = av.stream.Disposition.attached_pic
            if not (streams := [each for each in container.streams.video if cover not in each.disposition]):
                raise PictureError("the file has no video stream")
            streams[0].codec_context.thread_type = "AUTO"
            yield _Video(path, container, streams[0])
    except (av.FFmpegError, OSError) as error:
        raise unreadable(error) from error
