import numpy as np
import pytest

from clipcut.support import cache


@pytest.mark.parametrize(
    "damage", [lambda data: b"nonsense" * 999, lambda data: data.replace(b"\0\0\x80?" * 9, bytes(36))]
)
def test_vectors_are_computed_once_and_again_after_damage(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("CLIPCUT_CACHE_DIR", str(tmp_path))
    calls = []

    def vectors(model="a"):
        return cache.vectors("test", model, ["fog", "rain"], lambda: calls.append(model) or np.ones((2, 32)))

    assert vectors().tolist() == vectors().tolist() == [[1] * 32] * 2
    (file,) = cache.folder().iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert (vectors() == vectors("b")).all()
    assert calls == ["a", "a", "b"]
