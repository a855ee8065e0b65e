import json
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import clipcut
from clipcut import SavedCutoff, Searcher
from clipcut.errors import InputError
from clipcut.media.clips import write_clip
from clipcut.media.videos import frame_at
from clipcut.search.saved_cutoff import SavedTerm
from clipcut.store.layout import Field, Layout, Schema
from clipcut.store.local.copies import scalar_table
from clipcut.store.local.store import LocalStore
from helpers import ingest_quickly, run, search, write_video

DISTANCES = {"#": 0.1, "+": 0.29, "~": 0.35, ".": 0.9}  # a clear hit, a weak one, a near miss, and a far one


def events_of(pattern, fps=2, **options):
    vector = Field("vector", "FLOAT_VECTOR", dimension=2)
    layout = Layout(Schema("c", (Field("id", "INT64", is_key=True), vector), dynamic=True), vector)
    rows = [{"id": at, "path": "/a.mp4", "time": at / fps} for at in range(len(pattern))][::-1]
    cosines = 1 - np.array([DISTANCES[mark] for mark in pattern[::-1]], np.float32)
    searcher = Searcher.from_vectors([[1, 0]])
    searcher._open_store = LocalStore(layout, scalar_table(layout, rows, ""), [np.c_[cosines, (1 - cosines**2) ** 0.5]])
    result = searcher.search(SavedCutoff(None, None, (SavedTerm("query", "", "auto", 0.3, np.array([1.0, 0])),)))
    return [(event.start, event.end) for event in result.events(**options)]


@pytest.mark.parametrize(
    ("pattern", "options", "expected"),
    [
        ("..####........##..", {}, [(1, 3), (7, 8)]),
        ("..##....##........", {}, [(1, 5)]),
        ("..##....##........", {"gap": 1.9}, [(1, 2), (4, 5)]),
        ("..~~##~.....~~~...", {"gap": 0}, [(1, 3.5)]),
        ("..#.......###.....", {}, [(5, 6.5)]),
        ("..#....###....+...", {"fps": 1}, [(2, 3), (7, 10)]),
        ("####", {}, [(0, 2)]),
        ("....", {}, []),
    ],
)
def test_gaps_are_bridged_edges_are_followed_and_flicker_is_dropped(pattern, options, expected):
    assert events_of(pattern, **options) == expected


@given(st.text("#+~.", min_size=2, max_size=40), st.floats(0, 4))
def test_events_keep_apart_and_hold_every_pair_of_hits(pattern, gap):
    events = events_of(pattern, gap=gap)
    assert all(later[0] - earlier[1] > gap for earlier, later in pairwise(events))
    for at, pair in enumerate(pairwise(pattern)):
        assert not set(pair) <= set("#+") or any(start <= at / 2 and at / 2 + 1 <= end for start, end in events)


def test_a_bad_gap_is_named():
    with pytest.raises(InputError, match="0 seconds or more"):
        events_of("##..", gap=-1)


@pytest.mark.slow
def test_fog_in_a_drive_comes_back_as_two_events_and_clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video = write_video(
        tmp_path / "drive.mp4", ["fog" if 8 <= at < 14 or 32 <= at < 36 else "sunny day" for at in range(40)]
    )
    ingest_quickly("clipcut.db", "frames", video)
    found = search("fog", "--clips-to", "clips", "--padding", "0.5")
    assert [(each["path"], each["start"], each["end"]) for each in found["events"]] == [
        (str(video), pytest.approx(start, abs=1), pytest.approx(end, abs=1)) for start, end in ((8, 14), (32, 36))
    ]
    for clip in json.loads((tmp_path / "clips/manifest.json").read_text())["clips"]:
        with av.open(tmp_path / "clips" / clip["file"]) as container:
            frames = list(container.decode(video=0))
        assert (clip["clip_start"], clip["clip_end"]) == (clip["start"] - 0.5, clip["end"] + 0.5)
        assert [round(10 * frame.time) for frame in frames] == list(
            range(round(10 * (clip["end"] - clip["start"] + 1)))
        )
    assert run("search", "fog", "--events", "--count").stdout == "2\n"
    assert run("search", "fog", "--events", "--format", "csv").stdout.startswith("path,start,end,frames,distance")
    with pytest.raises(InputError, match="already holds"):
        clipcut.export_clips(Searcher.open().search("fog"), "clips")


@pytest.mark.parametrize(("name", "turn"), [("a.mp4", 0), ("turned.mp4", 90), ("a.ts", 0), ("a.wmv", 0)])
def test_a_clip_shows_what_a_player_showed(tmp_path, name, turn):
    adjust = (lambda stream: stream.set_display_rotation(turn)) if turn else None
    source = str(write_video(tmp_path / name, ["sunny day", "night", "snow"], adjust=adjust))
    with (tmp_path / "clip.mp4").open("wb") as file:
        assert write_clip(source, 1.25, 99, file) == pytest.approx((1.3, 3))
    for time in (0, 1):
        ours, theirs = frame_at(file.name, time).image, frame_at(source, 1.3 + time).image
        assert isinstance(ours, Image.Image) and ours.size == theirs.size
        assert np.abs(np.asarray(ours, float) - np.asarray(theirs)).mean() < 3
