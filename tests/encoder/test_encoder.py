import json
from types import SimpleNamespace

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from open_clip.transform import PreprocessCfg, image_transform_v2
from safetensors.torch import save_file

from clipcut import ClipcutError
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.demo.scenes import WEATHERS, draw_scene
from clipcut.encoder import Encoder, encoder_for, parse_model
from clipcut.encoder.exported.running import facts_in
from clipcut.encoder.exported.shelf import exported
from clipcut.encoder.exported.tokens import Tokens
from clipcut.encoder.image_tower import ImageTower
from clipcut.encoder.original.loading import load_tokenizer
from clipcut.encoder.words import everyday_words, vocabulary_texts
from clipcut.support.placement import placement
from helpers import TEST_ALL

pytestmark = pytest.mark.slow

TEXTS = ["fog", "a photo of fog.", "a photo of rain.", "a lorry in deep snow, seen from behind", "fog", "夜"]


@pytest.fixture(scope="module")
def reference():
    model, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", pretrained="openai")
    return model.eval().requires_grad_(False), transform


@pytest.fixture(scope="module")
def encoder():
    return encoder_for(parse_model(FAST_MODEL))


@pytest.mark.parametrize("typed", ["ViT-B-32/openai", "vit-b-32/OpenAI", "ViT-B/32/openai", f" {FAST_MODEL} "])
def test_openai_weights_always_get_quick_gelu(typed):
    assert str(parse_model(typed)) == FAST_MODEL


def test_other_weights_keep_their_architecture():
    assert str(parse_model("ViT-B-32/laion2b-s34b-b79k")) == "ViT-B-32/laion2b_s34b_b79k"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("ViT-B-33/openai", "did you mean"),
        ("ViT-B-32", "names no weights"),
        ("ViT-B-32/missing/weights.pt", "does not exist"),
        ("ViT-B-32/nonesuch", "It has: .*openai"),
    ],
)
def test_a_bad_model_name_says_what_is_wrong(typed, cause):
    with pytest.raises(ClipcutError, match=cause):
        encoder_for(parse_model(typed)).prompt("fog")


def test_text_vectors_are_open_clips(encoder, reference):
    expected = reference[0].encode_text(open_clip.tokenize(TEXTS), normalize=True)
    np.testing.assert_allclose(encoder.text_tower.encode(TEXTS), expected, atol=1e-5)


@pytest.fixture
def in_torch(monkeypatch):
    """An export takes ten seconds, and these tests are about which weights are loaded."""
    monkeypatch.setenv("CLIPCUT_EXPORT", "0")


@pytest.mark.parametrize(("export", "runtime"), [("1", "OpenVINO"), ("0", "torch")])
def test_both_runtimes_give_open_clips_vectors(encoder, reference, export, runtime, monkeypatch):
    monkeypatch.setenv("CLIPCUT_EXPORT", export)
    (model, transform), ours = reference, Encoder(encoder.name, encoder.identity, placement("cpu"))
    sizes = [(480, 320), (1280, 720), (201, 333), (224, 224), (1000, 100)]
    images = [draw_scene(weather, 0).resize(size) for weather, size in zip(WEATHERS, sizes, strict=True)]
    expected = model.encode_image(torch.stack([transform(image) for image in images]), normalize=True).numpy()
    tower = ours.image_tower
    assert np.vecdot(tower.encode([tower.prepare(image) for image in images]), expected).min() > 0.995
    expected = model.encode_text(open_clip.tokenize(TEXTS), normalize=True)
    np.testing.assert_allclose(ours.text_tower.encode(TEXTS), expected, atol=1e-5)
    assert runtime in tower.description and runtime in ours.text_tower.description


@given(
    st.sampled_from(["squash", "shortest", "longest"]),
    st.sampled_from([(32, 32), (24, 40)]),
    st.tuples(st.integers(8, 200), st.integers(8, 200)),
)
def test_pictures_are_resized_as_open_clip_does(mode, size, picture_size):
    config = PreprocessCfg(size=size, resize_mode=mode)
    network = SimpleNamespace(description="", preprocessing=vars(config), hub_file=None, grid=None, batch_size=1)
    theirs = image = draw_scene("snow", 0).resize(picture_size)
    for step in image_transform_v2(config, is_train=False).transforms[:-2]:
        theirs = step(theirs)
    np.testing.assert_allclose(ImageTower(network).prepare(image), np.asarray(theirs), atol=4)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, FAST_MODEL])
def test_the_exported_tokenizer_is_open_clips(model):
    folder, theirs = exported(parse_model(model), "text"), load_tokenizer(parse_model(model))
    ours = Tokens(folder, facts_in(folder)["cleaning"])
    characters = st.characters(exclude_categories=["Cn", "Cs"])  # libraries differ on the newest letters
    words = st.sampled_from([*everyday_words(), "it's", "&amp;", "<end_of_text>", "1,234", "Ã©"])

    @settings(max_examples=300)
    @given(st.lists(words | st.text(characters, max_size=8), max_size=8).map(" ".join))
    def check(text):
        assert ours.of([text]) == [theirs.encode(text, add_special_tokens=True)]

    check()


def test_a_model_that_does_not_export_runs_in_torch_and_is_tried_once(tmp_path, monkeypatch):
    tiny = {"width": 64, "layers": 1}
    config = {"embed_dim": 8, "vision_cfg": tiny | {"image_size": 32, "patch_size": 16}, "text_cfg": tiny}
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), tmp_path / "open_clip_model.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    checks = []
    monkeypatch.setattr("clipcut.encoder.exported.exporting._agrees", lambda *_: checks.append(1))
    for _ in range(2):
        tower = Encoder(parse_model(str(tmp_path)), "", placement("cpu")).text_tower
        assert "torch" in tower.description and tower.encode(["fog"]).shape == (1, 8)
    assert len(checks) == 1


@pytest.mark.parametrize("ending", [".safetensors", ".pt"])
def test_a_local_checkpoint_is_known_by_its_content(in_torch, encoder, reference, tmp_path, ending):
    path = tmp_path / f"openai{ending}"
    (save_file if ending == ".safetensors" else torch.save)(reference[0].state_dict(), path)
    name = parse_model(f"ViT-B-32/{path}")
    np.testing.assert_allclose(encoder_for(name).prompt("fog"), encoder.prompt("fog"), atol=1e-5)
    identity = name.identity
    moved = path.rename(tmp_path / f"moved-openai{ending}")
    assert parse_model(f"ViT-B-32/{moved}").identity == identity
    moved.write_bytes(b"retrained")
    assert parse_model(f"ViT-B-32/{moved}").identity != identity
    with pytest.raises(ClipcutError, match="Cannot load the model"):
        encoder_for(parse_model(f"ViT-B-32/{moved}")).prompt("fog")


def test_a_models_folder_loads(in_torch, encoder, reference, tmp_path):
    config = {"model_cfg": open_clip.get_model_config("ViT-B-32-quickgelu")}
    (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    save_file(reference[0].state_dict(), tmp_path / "open_clip_model.safetensors")
    np.testing.assert_allclose(encoder_for(parse_model(str(tmp_path))).prompt("fog"), encoder.prompt("fog"), atol=1e-5)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, *["ViT-B-16-SigLIP/webli"] * TEST_ALL])
def test_siglip_vectors_are_open_clips(model):
    name, images = parse_model(model), [draw_scene(weather, 0) for weather in ("fog", "night")]
    theirs, _, transform = open_clip.create_model_and_transforms(name.architecture, pretrained=name.weights)
    with torch.inference_mode():
        pictures = theirs.eval().encode_image(torch.stack([transform(image) for image in images]), normalize=True)
        texts = theirs.encode_text(load_tokenizer(name)(["thick fog"]), normalize=True)
    tower = encoder_for(name).image_tower
    assert np.vecdot(tower.encode([tower.prepare(image) for image in images]), pictures.numpy()).min() > 0.995
    np.testing.assert_allclose(encoder_for(name).prompt("thick fog")[0], texts[0], atol=1e-5)


def test_a_hub_name_loads(in_torch, encoder):
    hub = encoder_for(parse_model("hf-hub:timm/vit_base_patch32_clip_224.openai"))
    np.testing.assert_allclose(hub.prompt("fog"), encoder.prompt("fog"), atol=1e-5)


@pytest.mark.parametrize(("prompt", "cause"), [("", "empty"), (" \n", "empty"), ("fog " * 76, "76 tokens.* reads 75")])
def test_an_empty_or_long_prompt_is_an_error(encoder, prompt, cause):
    with pytest.raises(ClipcutError, match=cause):
        encoder.prompt(prompt)


def test_the_longest_prompt_is_read_whole_even_with_templates(encoder):
    bare, templated = encoder.prompt("fog " * 75, ("{}", "a photo of {}."))
    np.testing.assert_allclose(bare, templated, atol=1e-5)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, FAST_MODEL])
def test_the_shipped_vocabulary_is_what_the_model_gives(model, monkeypatch):
    encoder, texts = encoder_for(parse_model(model)), vocabulary_texts()
    some = np.linspace(0, len(texts) - 1, 32).astype(int)
    expected = encoder.text_tower.encode([texts[at] for at in some])
    monkeypatch.setattr(encoder.text_tower, "encode", lambda _: pytest.fail("the vocabulary was embedded"))
    shipped = encoder.vocabulary()
    assert len(shipped) == len(texts), "run benchmarks/embed_words.py"
    np.testing.assert_allclose(shipped[some], expected, atol=1e-3)


def test_another_models_vocabulary_is_embedded_on_first_use(in_torch, encoder):
    hub = encoder_for(parse_model("hf-hub:timm/vit_base_patch32_clip_224.openai"))
    np.testing.assert_allclose(hub.vocabulary(), encoder.vocabulary(), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "only_english"),
    [
        (FAST_MODEL, True),
        ("ViT-B-16-SigLIP/webli", True),
        (DEFAULT_MODEL, False),
        ("xlm-roberta-base-ViT-B-32/laion5b_s13b_b90k", False),
        ("hf-hub:someone/unknown", False),
    ],
)
def test_which_models_read_only_english(model, only_english):
    assert parse_model(model).reads_only_english == only_english
