"""Small textured images, and components whose only fault shows once an image has visibly changed."""

import json
from functools import cache

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from clipcut.reliability import visual_change

HEIGHT, FIRST_WIDTH = 72, 80
BOXES = ((4, 4, 30, 30), (40, 36, 70, 66))


@cache
def texture(number, height=HEIGHT):
    """Each number has its own width, by which a component knows the original."""
    noise = np.random.default_rng(number).normal(size=(height, FIRST_WIDTH + number, 3))
    smooth = gaussian_filter(noise, (1, 1, 1)) + 4 * gaussian_filter(noise, (5, 5, 1))
    return (120 + 50 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def write_textures(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        Image.fromarray(texture(number)).save(folder / f"{number:02}.png")
    return folder


def write_coco(path, count):
    images = [{"id": n, "file_name": f"{n:02}.png", "width": FIRST_WIDTH + n, "height": HEIGHT} for n in range(count)]
    annotations = [
        {"image_id": n, "category_id": 7, "bbox": [x, y, r - x, b - y], "segmentation": [[x, y, r, y, r, b, x, b]]}
        for n in range(count)
        for x, y, r, b in BOXES
    ]
    categories = [{"id": 7, "name": "Person"}]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def write_voc(folder, count):
    folder.mkdir()
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>person</name><bndbox>{corners.format(x + 1, y + 1, r, b)}</bndbox></object>"
        for x, y, r, b in BOXES
    )
    for n in range(count):
        size = f"<size><width>{FIRST_WIDTH + n}</width><height>{HEIGHT}</height></size>"
        (folder / f"{n:02}.xml").write_text(f"<annotation><filename>00.png</filename>{size}{objects}</annotation>")
    return folder


def has_changed(image):
    return visual_change(texture(image.width - FIRST_WIDTH), image) > 0.3


def find(image, shift=0, label="person", erosion=0):
    found = []
    for left, top, right, bottom in BOXES:
        mask = np.zeros((image.height, image.width), bool)
        mask[top + erosion : bottom - erosion, left + erosion : right - erosion] = True
        found.append({"label": label, "score": 0.9, "box": [left + shift, top, right + shift, bottom], "mask": mask})
    return found


def steady(image):
    return find(image)


def shifts_boxes(image):
    return find(image, shift=15 * has_changed(image))


def swaps_labels(image):
    return find(image, label="dog" if has_changed(image) else "person")


def erodes_masks(image):
    return find(image, erosion=9 * has_changed(image))


def classifies(image):
    return "car" if (image.width % 2) != has_changed(image) else "bus"
