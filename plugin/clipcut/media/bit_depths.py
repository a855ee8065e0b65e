"""The range of 16-bit pictures that declare none. Alone, a dark 12-bit frame looks like a bright 10-bit one."""

import io
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import BinaryIO

from clipcut.errors import PictureError
from clipcut.media import archives
from clipcut.media.files import open_source
from clipcut.media.pictures import Picture, open_picture
from clipcut.media.sources import File

_SAMPLED_PICTURES, _FEWEST_WITNESSES = 16, 2

_Depths = dict[tuple[int, int], Counter[int]]  # by width and height


class UsualDepths:
    """A camera writes one depth, so pictures of one size in one folder or archive vouch for each other."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files, self._lock = files, threading.Lock()
        self._by_source: dict[str, _Depths] = {}

    def of(self, picture: Picture, file: File) -> int:
        """The depth that most pictures beside `picture` show, or 0 if they do not agree."""
        source = file.path if file.kind == "archive" else os.path.dirname(file.path)
        with self._lock:
            if source not in self._by_source:
                self._by_source[source] = _depths(self._sample(source, file))
            counts = self._by_source[source][picture.width, picture.height]
        depth, count = max(counts.items(), key=lambda item: item[1], default=(0, 0))
        return depth if count >= _FEWEST_WITNESSES and 2 * count > counts.total() else 0

    def _sample(self, source: str, file: File) -> Iterator[Callable[[], BinaryIO]]:
        if file.kind == "archive":
            for _, read in islice(archives.members(source), _SAMPLED_PICTURES):
                yield lambda read=read: io.BytesIO(read())  # type: ignore[misc]
        else:
            paths = sorted(self._by_folder[source])
            yield from (partial(open_source, path) for path in paths[:: len(paths) // _SAMPLED_PICTURES + 1])

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for file in self._files:
            if file.kind == "picture":
                paths[os.path.dirname(file.path)].append(file.path)
        return paths


def _depths(openers: Iterator[Callable[[], BinaryIO]]) -> _Depths:
    depths: _Depths = defaultdict(Counter)
    with suppress(PictureError):  # the ingest reports a damaged file when its turn comes
        for open_file in openers:
            with suppress(PictureError):
                if (picture := open_picture(open_file())).bit_depth:
                    depths[picture.width, picture.height][picture.bit_depth] += 1
    return depths
