"""Converts one of open_clip's towers, and checks the result against the original."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image, ImageDraw

from clipcut.encoder.exported.running import FACTS, NETWORK, TOKEN_TABLE, ExportedImages, ExportedTexts
from clipcut.encoder.exported.runtime import Precision, openvino
from clipcut.encoder.exported.tokens import CLEANINGS, cleaned, write_tokenizer
from clipcut.encoder.names import HubFile, ModelName
from clipcut.encoder.original.loading import load_tokenizer, load_tower
from clipcut.encoder.original.modules import ImageModule, TextModule
from clipcut.errors import first_line
from clipcut.support.arrays import Floats, Pixels, unit

_LEAST_COSINE = {"float32": 0.9999, "int8": 0.993}
_PROBES = (
    "fog",
    "A photo of a Lorry's wheel_rim, in deep SNOW (2 of 300)!",
    "Straße  bei Nacht &amp; Nebel: café, naïve",
    "夜の道路 🚗 дождь",
)


def export_images(name: ModelName, precision: Precision, folder: Path) -> HubFile | None:
    """Fill `folder`, and return the weights that were used. int8 gives way to float32 if it is not close enough."""
    model, hub_file = load_tower(name, "image")
    module = ImageModule(model)
    pixels = _test_pictures(np.broadcast_to(module.preprocessing["size"], 2).tolist())
    windows = np.ones((3, module.grid**2), dtype=bool) if module.grid else None
    facts = {"hub_file": hub_file and vars(hub_file), "preprocessing": module.preprocessing, "grid": module.grid}
    with _recording_failure(folder, facts), torch.no_grad():
        expected = model.encode_image(module.normalised(torch.from_numpy(pixels))).numpy()
        examples = [pixels[:2]] + ([] if windows is None else [windows])
        network = _converted(module, examples, [[-1, *each.shape[1:]] for each in examples])
        for tried in dict.fromkeys([precision, "float32"]):
            openvino.save_model(_with_int8_weights(network) if tried == "int8" else network, folder / NETWORK, False)
            _write_facts(folder, facts | {"precision": tried})
            if _agrees(ExportedImages(folder).run(pixels, windows)[:, 0], expected, tried):
                return hub_file
        raise ValueError("its vectors differ from the original's")
    return hub_file


def export_texts(name: ModelName, folder: Path) -> HubFile | None:
    (model, hub_file), tokenizer = load_tower(name, "text"), load_tokenizer(name)
    module, tokens = TextModule(model), tokenizer(list(_PROBES))
    facts = {"hub_file": hub_file and vars(hub_file), "context_length": tokenizer.context_length}
    with _recording_failure(folder, facts), torch.no_grad():
        write_tokenizer(_described(tokenizer), folder)
        cleaning = next(each for each in CLEANINGS if all(cleaned(p, each) == tokenizer.clean_fn(p) for p in _PROBES))
        network = _converted(module, [tokens[:2].numpy()], [[-1, -1 if module.is_causal else tokens.shape[1]]])
        np.save(folder / TOKEN_TABLE, _take_out_token_table(network))
        openvino.save_model(network, folder / NETWORK, False)
        _write_facts(
            folder, facts | {"cleaning": cleaning, "padding": int(tokens[0, -1]), "is_causal": module.is_causal}
        )
        ours = (exported := ExportedTexts(folder)).padded_tokens(_PROBES)
        if not np.array_equal(ours, tokens[:, : ours.shape[1]]):
            raise ValueError("its tokens differ from the original's")
        if not _agrees(exported.run(_PROBES), model.encode_text(tokens).numpy(), "float32"):
            raise ValueError("its vectors differ from the original's")
    return hub_file


@contextmanager
def _recording_failure(folder: Path, facts: dict[str, Any]) -> Iterator[None]:
    """A model that does not export is remembered, so that it is not tried at every start."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # tracing passes on whatever the model's code raises
        for file in folder.iterdir():
            file.unlink()
        _write_facts(folder, facts | {"failure": first_line(error)[:200]})


def _write_facts(folder: Path, facts: dict[str, Any]) -> None:
    (folder / FACTS).write_text(json.dumps(facts))


def _converted(module: torch.nn.Module, examples: list[Any], shapes: list[list[int]]) -> Any:
    with warnings.catch_warnings(action="ignore"):  # tracing warns of every branch, and the result is checked anyway
        return openvino.convert_model(module, example_input=tuple(map(torch.from_numpy, examples)), input=shapes)


def _agrees(ours: Floats, original: Floats, precision: str) -> bool:
    return bool(np.vecdot(unit(ours), unit(original)).mean() >= _LEAST_COSINE[precision])


def _test_pictures(size: list[int]) -> Pixels:
    """Overlapping discs of all sizes, which have the edges and the statistics of a photo. Plain noise has neither."""
    random, pictures = np.random.default_rng(0), []
    for _ in range(8):
        draw = ImageDraw.Draw(picture := Image.new("RGB", (512, 512), "grey"))
        for radius in np.geomspace(200, 4, 150):
            colour = random.integers(0, 176) + random.integers(0, 80, 3)
            draw.circle(random.uniform(0, 512, 2).tolist(), radius, tuple(colour.tolist()))
        pictures.append(picture.resize((size[1], size[0])))
    return np.array(pictures)


def _with_int8_weights(network: Any) -> Any:
    """OpenVINO then multiplies in int8, and scales the activations as they come. The pooling is too delicate for it."""
    operations, network = openvino.opset13, network.clone()
    for node in network.get_ordered_ops():
        is_linear = node.get_type_name() == "MatMul" and node.get_attributes()["transpose_b"]
        if is_linear and "pool" not in node.get_friendly_name():
            source = node.input_value(1).get_node()
            if source.get_type_name() == "Constant" and source.data.ndim == 2:
                scales = np.abs(source.data).max(axis=1, keepdims=True) / 127 + np.float32(1e-12)
                codes = operations.convert(operations.constant((source.data / scales).round().astype(np.int8)), "f32")
                node.input(1).replace_source_output(operations.multiply(codes, operations.constant(scales)).output(0))
    return network


def _take_out_token_table(network: Any) -> Floats:
    """Make the tokens' vectors a second input of the network."""
    lookups = [node for node in network.get_ordered_ops() if node.get_type_name() == "Gather"]
    tables = {
        node: source.data
        for node in lookups
        if (source := node.input_value(0).get_node()).get_type_name() == "Constant"
    }
    lookup = max(tables, key=lambda node: tables[node].size)
    table = tables[lookup]
    looked_up = openvino.opset13.parameter(lookup.get_output_partial_shape(0), np.float32)
    lookup.output(0).replace(looked_up.output(0))
    network.add_parameters([looked_up])
    return table


def _described(tokenizer: Any) -> dict[str, Any]:
    """open_clip's tokenizer in the format of the `tokenizers` package."""
    if not isinstance(tokenizer, open_clip.SimpleTokenizer):
        return json.loads(tokenizer.tokenizer.backend_tokenizer.to_str())
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors

    merges = sorted(tokenizer.bpe_ranks, key=tokenizer.bpe_ranks.get)
    same = Tokenizer(models.BPE(tokenizer.encoder, merges, end_of_word_suffix="</w>"))
    words = pre_tokenizers.Split(Regex(f"(?i){tokenizer.pat.pattern}"), "removed", invert=True)
    same.pre_tokenizer = pre_tokenizers.Sequence(
        [words, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    marks = [(tokenizer.decoder[id], id) for id in (tokenizer.sot_token_id, tokenizer.eot_token_id)]
    same.add_special_tokens([text for text, _ in marks])
    same.post_processor = processors.TemplateProcessing(f"{marks[0][0]} $A {marks[1][0]}", special_tokens=marks)
    return json.loads(same.to_str())
