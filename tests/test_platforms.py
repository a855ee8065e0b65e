"""What Windows and macOS do differently, simulated on Linux."""

import errno
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

from clipcut import Searcher, export_set
from clipcut.defaults import FAST_MODEL
from clipcut.errors import StoreError
from clipcut.store import connection
from clipcut.store.local import cached
from clipcut.support import cache, paths
from helpers import assert_complete, clustered, ingest_quickly, make_collection, stored_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulates other systems with Linux's means")


def test_a_copy_is_written_once_where_a_mapped_file_cannot_be_moved(lite, tmp_path, monkeypatch):
    def refusing_mapped(call):
        def checked(*files, **options):
            if any(f"{file}\n" in Path("/proc/self/maps").read_text() for file in files):
                raise PermissionError(errno.EACCES, "The file is in use")
            return call(*files, **options)

        return checked

    monkeypatch.setenv("CLIPCUT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(os, "replace", refusing_mapped(os.replace))
    monkeypatch.setattr(os, "unlink", refusing_mapped(os.unlink))
    monkeypatch.setattr(cached, "in_temporary_file", lambda _: pytest.fail("copied a second time"))
    vectors, query, _ = clustered(300)
    make_collection(lite, "c", vectors)
    searcher = Searcher(lite, "c")
    earlier = searcher.search(query)
    lite.delete("c", ids=[299])
    lite.flush("c")
    assert_complete(searcher.search(query), vectors[:299])
    assert len(list(cache.folder().iterdir())) == 2
    del earlier
    lite.delete("c", ids=[298])
    lite.flush("c")  # only that makes a new copy
    assert_complete(searcher.search(query), vectors[:298])
    assert len(list(cache.folder().iterdir())) == 1


def test_lites_lock_is_seen_on_windows(tmp_path, monkeypatch):
    import fcntl

    def locking(descriptor, mode, length):
        try:
            fcntl.flock(descriptor, mode)
        except BlockingIOError:
            raise PermissionError(errno.EACCES, "Permission denied") from None

    msvcrt = SimpleNamespace(locking=locking, LK_NBLCK=fcntl.LOCK_EX | fcntl.LOCK_NB, LK_UNLCK=fcntl.LOCK_UN)
    monkeypatch.setitem(sys.modules, "msvcrt", msvcrt)
    monkeypatch.setattr(connection, "sys", SimpleNamespace(platform="win32", modules={}))
    with (tmp_path / "LOCK").open("wb") as lock:
        connection.check_readable(tmp_path)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(StoreError, match="in use by another process"):
            connection.check_readable(tmp_path)


def test_folders_on_several_drives_get_names_within_a_set():
    def names(*folders):
        return list(paths.below_common_folder({each: PureWindowsPath(each) for each in folders}).values())

    assert names(r"C:\a\b", r"C:\a\c\d") == [("b",), ("c", "d")]
    assert names(r"C:\a", r"D:\a", r"\\nas\share\a") == [("C", "a"), ("D", "a"), ("nas_share", "a")]


def test_a_set_is_copied_where_windows_refuses_links(database, tmp_path, monkeypatch, caplog):
    def refuse(*_):
        error = OSError(errno.EINVAL, "A required privilege is not held by the client")
        error.winerror = 1314
        raise error

    monkeypatch.setattr(os, "symlink", refuse)
    result = Searcher.open(database).search("snow", top=3)
    export_set(result, tmp_path / "set", link=True)
    assert [path.is_symlink() for path in (tmp_path / "set").rglob("*.jpg")] == [False] * 3
    assert caplog.text.count("Copying instead") == 1


def test_a_folder_in_another_letter_case_gives_no_second_rows(scenes, tmp_path, monkeypatch):
    """Links that no listing shows, and that `realpath` leaves alone, stand for a disk that ignores case."""
    (tmp_path / "Frames").mkdir()
    (tmp_path / "Frames" / "a.jpg").write_bytes(next(scenes.rglob("*.jpg")).read_bytes())
    aliases = {"frames": "Frames", "FRAMES": "Frames", "fRAMES": "Frames", "Frames/A.JPG": "a.jpg"}
    database, listdir = tmp_path / "c.db", os.listdir
    for alias, name in list(aliases.items())[:3]:
        (tmp_path / alias).symlink_to(name)
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))
    ingest_quickly(database, "frames", tmp_path / "frames", constants={"camera": "front"})  # as earlier releases did

    monkeypatch.setattr(os, "listdir", lambda at: [each for each in listdir(at) if not Path(at, each).is_symlink()])
    assert ingest_quickly(database, "frames", tmp_path / "frames").moved == 1
    (tmp_path / "Frames/A.JPG").symlink_to("a.jpg")
    assert ingest_quickly(database, "frames", tmp_path / "FRAMES" / "A.JPG").stored == 0
    (row,) = stored_rows(Searcher.open(database))
    assert (row["path"], row["camera"]) == (str(tmp_path / "Frames" / "a.jpg"), "front")


@pytest.mark.slow
def test_an_embedded_ingest_on_macos_does_not_load_faiss(tmp_path):
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(50, 512)).astype(np.float32))
    program = f"""
import sys, types
from clipcut import ingest_images
from clipcut.store import connection
connection.sys = types.SimpleNamespace(platform="darwin", modules=sys.modules)
assert ingest_images("c.db", "frames", "vectors.npy", model="{FAST_MODEL}").stored == 50
assert ingest_images("c.db", "frames", "vectors.npy", model="{FAST_MODEL}", constants={{"a": 1}}).updated == 50
assert not [name for name in sys.modules if name.startswith("faiss")]
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
