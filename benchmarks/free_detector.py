"""A component that costs nothing, so that a check's time is its own."""


def detect(image):
    return [{"label": "person", "box": [9 * at, 0, 9 * at + 8, 20], "score": 0.9} for at in range(5)]
