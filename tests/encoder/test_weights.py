"""Which weights, and which preprocessing, a name and a collection stand for."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants, try_to_load_from_cache
from safetensors.torch import load_file, save_file

from clipcut import SavedCutoff, Searcher, ingest_images
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import encoder_for, parse_model
from clipcut.encoder.encoder import Encoder
from clipcut.encoder.exported.shelf import exported
from clipcut.encoder.hub import hub_file_at
from clipcut.encoder.original.preprocessing import checkpoint_preprocessing
from clipcut.errors import ModelError
from clipcut.store.layout import HUB_FILE_PROPERTY, IDENTITY_PROPERTY, MODEL_PROPERTY, PREPROCESSING_PROPERTY, Schema
from clipcut.store.models import hub_file_of, model_for
from clipcut.support.placement import placement

pytestmark = pytest.mark.slow


def downloaded(model):
    """Its weights in the hub's cache."""
    weights = encoder_for(parse_model(model)).image_tower.hub_file
    return weights, Path(try_to_load_from_cache(weights.repository, weights.file))


def named(architecture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return parse_model(f"{architecture}/{path}")


def test_a_checkpoint_gets_its_architectures_preprocessing(tmp_path, monkeypatch):
    theirs, image = encoder_for(parse_model(DEFAULT_MODEL)).image_tower, draw_scene("fog", 0)
    monkeypatch.setenv("CLIPCUT_EXPORT", "0")
    (path := tmp_path / "mine.safetensors").symlink_to(downloaded(DEFAULT_MODEL)[1])
    ours = Encoder(parse_model(f"ViT-B-16-SigLIP2/{path}"), "", placement()).image_tower
    assert np.vecdot(ours.encode([ours.prepare(image)]), theirs.encode([theirs.prepare(image)])) > 0.995


def test_a_checkpoint_of_doubtful_origin_is_refused_with_a_remedy_that_works(tmp_path):
    name = named("ViT-L-14", tmp_path / "epoch_9.pt")
    with pytest.raises(ModelError, match="several kinds of preprocessing") as refusal:
        checkpoint_preprocessing(name)
    example = str(refusal.value).partition("such as ")[2].rstrip(".")
    (tmp_path / "open_clip_config.json").write_text(example)
    assert checkpoint_preprocessing(name) == json.loads(example)["preprocess_cfg"]
    cached = tmp_path / "models--laion--CLIP-ViT-L-14-laion2B-s32B-b82K" / "snapshots" / "a" / "model.bin"
    assert checkpoint_preprocessing(named("ViT-L-14", cached))["mean"] == [0.5] * 3


def test_a_collection_keeps_the_preprocessing_that_it_began_with(tmp_path, caplog):
    name = named("ViT-B-16-SigLIP", tmp_path / "mine.pt")
    begun_with = {"mean": [0.48, 0.46, 0.41], "std": [0.27] * 3, "interpolation": "bicubic", "resize_mode": "shortest"}
    recorded = {MODEL_PROPERTY: str(name), IDENTITY_PROPERTY: name.identity}
    schema = Schema("c", (), properties=recorded | {PREPROCESSING_PROPERTY: json.dumps(begun_with)})
    assert checkpoint_preprocessing(model_for(schema, None)) == begun_with
    assert "ingest into a new collection" in caplog.text


def test_a_collection_keeps_its_revision_when_the_name_moves_on(database, tmp_path, monkeypatch):
    weights, path = downloaded(FAST_MODEL)
    searcher = Searcher.open(database)
    assert hub_file_of(searcher.layout.schema) == weights
    pinned = model_for(searcher.layout.schema, None)
    export = exported(pinned, "text")
    assert export == exported(parse_model(FAST_MODEL), "text")
    expected, cutoff = encoder_for(pinned).text_tower.encode(["fog"]), SavedCutoff.of(searcher.search("fog"))

    repository = tmp_path / "hub" / path.parents[2].name
    for folder in ("refs", f"snapshots/{weights.revision}", f"snapshots/{'b' * 40}"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs" / "main").write_text("b" * 40)
    (repository / "snapshots" / weights.revision / weights.file).symlink_to(path)
    newer = repository / "snapshots" / ("b" * 40) / weights.file
    save_file((tensors := load_file(path)) | {"text_projection": -tensors["text_projection"]}, newer)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    kept = shutil.copytree(export, tmp_path / "assets/clipcut" / export.name)

    def loaded(name):
        return Encoder(name, name.identity, placement()).text_tower.encode(["fog"])

    np.testing.assert_allclose(loaded(parse_model(FAST_MODEL)), -expected, atol=1e-5)
    np.testing.assert_allclose(loaded(pinned), expected, atol=1e-5)
    with pytest.raises(ModelError, match="another revision"):
        searcher.search(replace(cutoff, weights_sha256=hub_file_at(str(newer)).sha256))
    for gone in (repository / "snapshots" / weights.revision, kept):
        shutil.rmtree(gone)
    with pytest.raises(ModelError, match=f"revision {weights.revision[:12]}"):
        loaded(pinned)


def test_an_ingest_that_loaded_another_revision_stores_nothing(database, tmp_path, monkeypatch):
    tower = encoder_for(model_for(Searcher.open().layout.schema, None)).image_tower
    monkeypatch.setattr(tower, "hub_file", replace(tower.hub_file, sha256="0" * 64))
    draw_scene("fog", 99).save(tmp_path / "new.jpg")
    with pytest.raises(ModelError, match="this ingest loaded another"):
        ingest_images(database, "frames", tmp_path / "new.jpg")
    assert HUB_FILE_PROPERTY in (searcher := Searcher.open(database)).layout.schema.properties
    assert len(searcher.select().rows.keys) == 80
