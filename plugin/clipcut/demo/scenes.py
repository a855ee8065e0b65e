"""Draws seeded road scenes in several weathers."""

from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from clipcut.support import progress
from clipcut.support.files import writing

WEATHERS = ("sunny day", "night", "fog", "snow", "rain")
SCENES_A_WEATHER = 60
WIDTH, HEIGHT = 480, 320

Colour = tuple[int, int, int]

# The sky's top, the horizon, the ground, the road, and how much light falls on objects.
_PALETTES: dict[str, tuple[Colour, Colour, Colour, Colour, float]] = {
    "sunny day": ((45, 120, 225), (175, 215, 250), (95, 155, 60), (98, 98, 102), 1.0),
    "night": ((2, 3, 12), (14, 18, 42), (8, 13, 10), (24, 24, 28), 0.16),
    "fog": ((192, 195, 198), (200, 202, 204), (88, 104, 80), (80, 82, 86), 0.6),
    "snow": ((165, 180, 202), (215, 222, 232), (240, 244, 250), (190, 196, 206), 0.8),
    "rain": ((58, 66, 78), (122, 132, 142), (48, 76, 50), (48, 53, 62), 0.55),
}


def write_scenes(folder: Path, each: int = SCENES_A_WEATHER) -> dict[Path, str]:
    """Draw any scene that `folder` lacks, in a subfolder for each weather. Returns every scene's weather."""
    truth = {}
    with progress.step("Drawing scenes", each * len(WEATHERS)) as advance:
        for weather in WEATHERS:
            (folder / weather).mkdir(parents=True, exist_ok=True)
            for number in range(each):
                path = (folder / weather / f"scene-{number:03}.jpg").resolve()
                if not path.exists():
                    with writing(path, durable=False) as file:
                        draw_scene(weather, number).save(file, "JPEG", quality=88)
                truth[path] = weather
                advance(1)
    return truth


def draw_scene(weather: str, seed: int) -> Image.Image:
    return _Scene(weather, Random(f"{weather}{seed}")).draw()


def _mix(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


class _Scene:
    """Things stand at a `side` (-1 and 1 are the road's edges) and a `nearness` (0 is the horizon, 1 the camera)."""

    def __init__(self, weather: str, random: Random) -> None:
        self.weather, self.random = weather, random
        *colours, self.light = _PALETTES[weather]
        self.sky, self.haze, self.ground, self.road = (_mix(c, self.any_colour(), 0.03) for c in colours)
        self.horizon = HEIGHT * random.uniform(0.42, 0.58)
        self.centre = WIDTH * random.uniform(0.38, 0.62)
        self.bend = random.uniform(-70, 70)
        self.half_width = WIDTH * random.uniform(0.35, 0.6)
        self.image = Image.new("RGB", (WIDTH, HEIGHT))
        self.glow = Image.new("RGB", (WIDTH, HEIGHT))
        self.pen = ImageDraw.Draw(self.image, "RGBA")

    def draw(self) -> Image.Image:
        random = self.random
        self.draw_sky()
        self.draw_road()
        in_town = random.random() < 0.4
        things = [(random.random() ** 2 * 0.7, random.choice((-1, 1)) * random.uniform(1.3, 3.5)) for _ in range(26)]
        things += [(random.uniform(0.08, 0.6), random.choice((-0.5, 0.5))) for _ in range(random.randint(0, 3))]
        for nearness, side in sorted(things):
            if abs(side) < 1:
                self.draw_car(side, nearness)
            elif random.random() < 0.15:
                self.draw_lamp(1.1 if side > 0 else -1.1, nearness)
            elif in_town and random.random() < 0.6:
                self.draw_house(side * 1.3, nearness)
            else:
                self.draw_tree(side, nearness)
        self.draw_precipitation()
        lit = ImageChops.screen(self.image, self.glow.filter(ImageFilter.GaussianBlur(6)))
        pixels = np.asarray(lit.filter(ImageFilter.GaussianBlur(1.1 if self.weather == "fog" else 0.6)))
        grain = np.random.default_rng(random.getrandbits(32)).normal(0, 2.5, (HEIGHT, WIDTH, 1))
        return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))

    def any_colour(self) -> Colour:
        return self.random.randint(30, 230), self.random.randint(30, 230), self.random.randint(30, 230)

    def at(self, side: float, nearness: float) -> tuple[float, float]:
        x = self.centre + self.bend * (1 - nearness) ** 3 + side * self.half_width * nearness
        return x, self.horizon + (HEIGHT - self.horizon) * nearness

    def hazy(self, colour: Colour, nearness: float) -> Colour:
        return _mix(colour, self.haze, (1 - nearness) ** (0.8 if self.weather == "fog" else 14))

    def shaded(self, colour: Colour, nearness: float) -> Colour:
        return self.hazy(_mix((0, 0, 0), colour, self.light), nearness)

    def shine(self, x: float, y: float, radius: float, colour: Colour) -> None:
        self.pen.circle((x, y), radius, colour)
        if self.weather in ("night", "fog", "rain"):
            ImageDraw.Draw(self.glow).circle((x, y), 2.2 * radius + 1, colour)

    def draw_sky(self) -> None:
        random = self.random
        for row in range(HEIGHT):
            self.pen.line((0, row, WIDTH, row), _mix(self.sky, self.haze, min(1, row / self.horizon)))
        x, y = random.uniform(30, WIDTH - 30), random.uniform(20, 70)
        if self.weather == "night":
            for _ in range(random.randint(10, 70)):
                self.pen.point((random.uniform(0, WIDTH), random.uniform(0, self.horizon)), (220, 220, 240))
            self.shine(x, y, random.uniform(0, 9), (235, 235, 215))
        elif self.weather == "sunny day":
            self.pen.circle((x, y), 16, (255, 250, 215))
            ImageDraw.Draw(self.glow).circle((x, y), 28, (255, 240, 160))
        if self.weather != "fog":
            ridge = [(x, self.horizon - random.uniform(0, 32)) for x in range(0, WIDTH + 60, 60)]
            self.pen.polygon([(0, HEIGHT), *ridge, (WIDTH, HEIGHT)], _mix(self.ground, self.haze, 0.55))

    def draw_road(self) -> None:
        dashes = self.random.uniform(0, 1)
        for y in range(int(self.horizon) + 1, HEIGHT):
            nearness = (y - self.horizon) / (HEIGHT - self.horizon)
            stripes = [(-99.0, 99.0, self.ground), (-1, 1, self.road)]
            if self.weather == "snow":
                stripes += [(track - 0.06, track + 0.06, (120, 124, 132)) for track in (-0.7, -0.3, 0.3, 0.7)]
            else:
                marked = (-0.94, 0.94, 0) if (1.2 / (nearness + 0.08) + dashes) % 1 < 0.5 else (-0.94, 0.94)
                stripes += [(side - 0.015, side + 0.015, (215, 215, 200)) for side in marked]
            for left, right, colour in stripes:
                line = (self.at(left, nearness)[0], y, self.at(right, nearness)[0], y)
                self.pen.line((0, y, WIDTH, y) if left < -1 else line, self.hazy(colour, nearness))

    def draw_tree(self, side: float, nearness: float) -> None:
        random, (x, y) = self.random, self.at(side, nearness)
        size = nearness * random.uniform(260, 420) + 6
        self.pen.line((x, y, x, y - size * 0.6), self.shaded((70, 50, 35), nearness), max(1, int(size / 22)))
        for _ in range(70):
            height = random.uniform(0.25, 1)
            snowy = self.weather == "snow" and random.random() < 0.5
            leaves = (245, 248, 252) if snowy else self.shaded((35, random.randint(70, 135), 40), nearness)
            spot = (x + random.uniform(-0.3, 0.3) * size * (1.1 - height), y - size * height)
            self.pen.circle(spot, size * random.uniform(0.02, 0.055), leaves)

    def draw_house(self, side: float, nearness: float) -> None:
        random, (x, y) = self.random, self.at(side, nearness)
        cell, floors = 48 * nearness + 2, random.randint(3, 8)
        wall = _mix((170, 155, 140), self.any_colour(), 0.25)
        self.pen.rectangle((x - 2 * cell, y - floors * cell, x + 2 * cell, y), self.shaded(wall, nearness))
        for floor in range(floors):
            for column in range(-2, 2):
                left, top = x + (column + 0.25) * cell, y - (floor + 0.8) * cell
                lit = self.weather == "night" and random.random() < 0.35
                glass = (250, 215, 120) if lit else self.shaded((55, 75, 100), nearness)
                self.pen.rectangle((left, top, left + cell / 2, top + cell / 2), glass)

    def draw_lamp(self, side: float, nearness: float) -> None:
        x, y = self.at(side, nearness)
        head = (x - side * 50 * nearness, y - 330 * nearness)
        self.pen.line([(x, y), (x, head[1]), head], self.shaded((70, 70, 75), nearness), max(1, int(6 * nearness)))
        if self.weather == "night":
            self.shine(*head, 12 * nearness + 1, (255, 215, 140))

    def draw_car(self, side: float, nearness: float) -> None:
        (x, y), size = self.at(side, nearness), self.half_width * nearness * 0.3
        paint = self.shaded(self.any_colour(), nearness)
        parts = [
            (-0.95, 0.4, -0.55, 0, self.shaded((15, 15, 15), nearness)),
            (0.55, 0.4, 0.95, 0, self.shaded((15, 15, 15), nearness)),
            (-0.8, 1.6, 0.8, 0.8, paint),
            (-1, 1, 1, 0.25, paint),
            (-0.66, 1.48, 0.66, 1.03, self.shaded((35, 45, 60), nearness)),
        ]
        for left, top, right, bottom, colour in parts:
            box = (x + left * size, y - top * size, x + right * size, y - bottom * size)
            self.pen.rounded_rectangle(box, size / 6, colour)
        for offset in (-0.72, 0.72):
            self.shine(x + offset * size, y - 0.72 * size, size / 7, (235, 35, 25) if side > 0 else (255, 250, 220))

    def draw_precipitation(self) -> None:
        random = self.random
        slant = random.uniform(-0.3, 0.3)
        for _ in range(random.randint(400, 1100) if self.weather in ("snow", "rain") else 0):
            x, y = random.uniform(0, WIDTH), random.uniform(-20, HEIGHT)
            if self.weather == "snow":
                self.pen.circle((x, y), random.uniform(0.5, 2), (255, 255, 255, random.randint(140, 255)))
            else:
                length = random.uniform(10, 30)
                self.pen.line((x, y, x + slant * length, y + length), (205, 215, 230, random.randint(40, 130)))
