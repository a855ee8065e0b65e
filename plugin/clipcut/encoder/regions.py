"""Several vectors for one picture, each for a box of it. docs/methods.md explains the choices.

A model that pools its patches by attention, as SigLIP does, gives a window's vector without another pass: its attention
is masked to that window. Other models need a pass for each box.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from clipcut.encoder.image_tower import ImageTower
from clipcut.support.arrays import Bools, Floats, Pixels, unit

SHARE_OF_THE_WHOLE = 0.4  # in each region's vector. Without it, a patch of sky would pass for a foggy scene
_WINDOWS_A_TILE = 10  # its whole, and the nine of half its side
_TILE_WINDOWS_KEPT = 10

_WHOLE = np.array([[0.0, 0.0, 1.0, 1.0]])
_TILE_LENGTH, _TILE_BREADTH = 0.4, 0.6  # along and across the picture's longer side


@dataclass(frozen=True)
class Tiled:
    """A picture and then its tiles, at the model's size, with their boxes."""

    pixels: list[Pixels]
    boxes: Floats


@dataclass(frozen=True)
class Regions:
    """The picture's own unit `vector`, and those of its regions with their `boxes`."""

    vector: Floats
    vectors: Floats
    boxes: Floats


class RegionEncoder:
    """Safe to share between threads."""

    def __init__(self, tower: ImageTower, regions_a_picture: int) -> None:
        self._tower, self._count = tower, regions_a_picture
        self._side = int(np.max(tower.preprocessing["size"]))
        self._grid = tower.grid or 0
        self._has_windows = bool(self._grid) and tower.preprocessing["resize_mode"] == "squash"
        if self._has_windows:
            self._windows = np.concatenate([_WHOLE, _windows(self._grid, 1 / 2, 3), _windows(self._grid, 2 / 7, 4)])
        self.batch_size = max(1, tower.batch_size // (4 if self._has_windows else 7))

    def prepare(self, image: Image.Image) -> Tiled:
        if not self._has_windows:
            boxes = _square_tiles(image.size)
        elif max(image.size) >= 2 * self._side:
            boxes = _middle_tiles(image.size)
        else:  # a tile would show the model no more pixels
            boxes = _WHOLE[:0]
        tiles = [image, *(_cropped(image, box) for box in boxes)]
        return Tiled([self._tower.prepare(tile) for tile in tiles], np.concatenate([_WHOLE, boxes]))

    def encode(self, prepared: Sequence[Tiled]) -> list[Regions]:
        pixels = [tile for picture in prepared for tile in picture.pixels]
        starts = np.cumsum([len(picture.pixels) for picture in prepared])[:-1]
        if not self._has_windows:
            by_picture = zip(np.split(self._tower.encode(pixels), starts), prepared, strict=True)
            return [_blended(vectors[0], vectors[1:], picture.boxes[1:]) for vectors, picture in by_picture]
        by_window = np.split(self._tower.encode_windows(pixels, _patches_in(self._windows, self._grid)), starts)
        return [self._from_windows(each, picture.boxes) for each, picture in zip(by_window, prepared, strict=True)]

    def _from_windows(self, by_window: Floats, boxes: Floats) -> Regions:
        """`by_window` has the vectors of the whole picture's windows, and then of each tile's."""
        whole, vectors, places = by_window[0, 0], by_window[0, 1:], self._windows[1:]
        in_a_tile = self._windows[:_WINDOWS_A_TILE]
        if len(by_window) == 1:
            kept = _most_distinct(vectors, whole, self._count)
            return _blended(whole, vectors[kept], places[kept])
        tile_vectors = by_window[1:, :_WINDOWS_A_TILE].reshape(-1, len(whole))
        tile_places = np.concatenate(
            [np.tile(box[:2], 2) + in_a_tile * np.tile(box[2:] - box[:2], 2) for box in boxes[1:]]
        )
        from_tiles = _most_distinct(tile_vectors, whole, _TILE_WINDOWS_KEPT)
        kept = _most_distinct(vectors, whole, self._count - _TILE_WINDOWS_KEPT)
        return _blended(
            whole, np.r_[vectors[kept], tile_vectors[from_tiles]], np.r_[places[kept], tile_places[from_tiles]]
        )


def square_around(image: Image.Image, box: Sequence[float]) -> Image.Image:
    """The box widened towards a square, so that the model neither crops nor squeezes the object in it."""
    size = np.array(image.size)
    low, high = np.multiply(box[:2], size), np.multiply(box[2:], size)
    sides = np.minimum((high - low).max(), size)
    corner = ((low + high - sides) / 2).clip(0, size - sides)
    return _cropped(image, np.r_[corner / size, (corner + sides) / size])


def _cropped(image: Image.Image, box: Floats) -> Image.Image:
    corners = box * np.tile(image.size, 2)
    (left, top), (right, bottom) = np.floor(corners[:2] + 1e-6).tolist(), np.ceil(corners[2:] - 1e-6).tolist()
    return image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def _middle_tiles(size: tuple[int, int]) -> Floats:
    """Three along the longer side. They leave out its edges, which in a road scene are sky and bonnet."""
    across = (1 - _TILE_BREADTH) / 2
    boxes = np.array([[at, across, at + _TILE_LENGTH, 1 - across] for at in np.linspace(0, 1 - _TILE_LENGTH, 3)])
    return boxes if size[0] >= size[1] else boxes[:, [1, 0, 3, 2]]


def _square_tiles(size: tuple[int, int]) -> Floats:
    """Three by two, which overlap. They are square, since such a model sees only a picture's central square."""
    longer, shorter = max(size), min(size)
    side = min(shorter, max(shorter * 0.6, longer / 3))
    length, breadth = side / longer, side / shorter
    boxes = [[x, y, x + length, y + breadth] for y in (0, 1 - breadth) for x in np.linspace(0, 1 - length, 3)]
    return np.array(boxes) if size[0] >= size[1] else np.array(boxes)[:, [1, 0, 3, 2]]


def _windows(grid: int, share: float, count: int) -> Floats:
    """`count` by `count` boxes of whole patches, each with this share of a side."""
    side = round(share * grid)
    starts = np.linspace(0, grid - side, count).round()
    return np.array([[x, y, x + side, y + side] for y in starts for x in starts]) / grid


def _patches_in(boxes: Floats, grid: int) -> Bools:
    """Shape (boxes, patches), row by row."""
    centres = (np.arange(grid) + 0.5) / grid
    columns, rows = ((boxes[:, [at]] < centres) & (centres < boxes[:, [at + 2]]) for at in (0, 1))
    return (rows[:, :, None] & columns[:, None]).reshape(len(boxes), grid**2)


def _most_distinct(vectors: Floats, whole: Floats, count: int) -> list[int]:
    """Each next vector is the one least like the whole picture and those already kept. Objects are, and road is not."""
    likeness, kept = vectors @ whole, list[int]()
    for _ in range(count):
        kept.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, vectors @ vectors[kept[-1]])
    return kept


def _blended(whole: Floats, vectors: Floats, boxes: Floats) -> Regions:
    return Regions(whole, unit(SHARE_OF_THE_WHOLE * whole + (1 - SHARE_OF_THE_WHOLE) * vectors), boxes)
