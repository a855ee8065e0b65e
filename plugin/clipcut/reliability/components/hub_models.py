"""Hugging Face detectors and timm classifiers, each in float32 with its own preprocessing."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import torch
from PIL import Image

from clipcut.encoder.devices import device_for, using
from clipcut.encoder.hub import cached_file
from clipcut.errors import ClipcutError, ComponentError, first_line
from clipcut.reliability.components.component import Component
from clipcut.support.placement import placement

_IMAGENET_CARS = (407, 436, 468, 511, 609, 627, 656, 661, 751, 817)  # the ten of the ICSE 2022 experiment


def load_model(name: str, task: str) -> Component:
    if task == "segmentation":
        raise ComponentError(f"{name} would run as a detector, without masks. Give a component as module:function.")
    try:
        if "/" in name and ":" not in name and not os.path.exists(name):
            cached_file(name, ["config.json"])
        return Classifier(name) if task == "classification" else Detector(name)
    except ClipcutError:
        raise
    except Exception as error:  # the libraries pass on whatever the hub or torch raised
        kind = "timm classifier" if task == "classification" else "Hugging Face detector"
        raise ComponentError(
            f"Cannot load {name} as a {kind}: {first_line(error).partition('. ')[0].rstrip('.')}. Check the name. "
            "Your own code is given as module:function."
        ) from error


class _TorchModel(Component):
    is_pinned = True

    def _adopt(self, name: str, model: Any, configuration: str) -> None:
        digest = hashlib.sha256(configuration.encode())
        for tensor in model.state_dict().values():
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
        self.name, self._device = name, device_for(placement())
        self.identity = [digest.hexdigest(), self._device.type, *map(version, ("torch", "timm", "transformers"))]
        with using(self._device):
            self._model = model.eval().to(self._device, memory_format=torch.channels_last)


class Detector(_TorchModel):
    def __init__(self, name: str) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        if missing := sorted(loading["missing_keys"]):
            raise ValueError(f"it has no weights for {missing[0]}")
        self._names = model.config.id2label
        self.labels = list(self._names.values())
        self._adopt(name, model, self._processor.to_json_string() + model.config.to_json_string())

    @torch.inference_mode()
    def predict(self, batch: list[Any]) -> Sequence[Any]:
        """One image at a time, since padding to a batch's size would change the answers."""
        (image,) = batch
        with using(self._device):
            output = self._model(**self._processor(images=image, return_tensors="pt").to(self._device))
            (found,) = self._processor.post_process_object_detection(output, 0.0, target_sizes=[image.size[::-1]])
            found = {name: values.cpu() for name, values in found.items()}
        return [found | {"labels": [self._names[label] for label in found["labels"].tolist()]}]


class Classifier(_TorchModel):
    batch_size = 16

    def __init__(self, name: str) -> None:
        import timm
        from timm import data

        model: Any = timm.create_model(f"hf-hub:{name}" if "/" in name and ":" not in name else name, pretrained=True)
        configuration = data.resolve_model_data_config(model)
        self._transform = data.create_transform(**configuration)
        names = model.pretrained_cfg.get("label_names")
        if not names and (subset := data.infer_imagenet_subset(model)):
            describe = data.ImageNetInfo(subset).index_to_description
            names = [describe(index).split(",")[0] for index in range(model.num_classes)]
            self.broader = {names[index]: "car" for index in _IMAGENET_CARS} if subset == "imagenet-1k" else {}
        names = names or list(map(str, range(model.num_classes)))
        uses = Counter(names)  # a crane is a bird and a machine
        self._names = self.labels = [f"{each} {at}" if uses[each] > 1 else each for at, each in enumerate(names)]
        self._adopt(name, model, repr([configuration, names]))

    def prepare(self, image: Image.Image) -> Any:
        return self._transform(image)

    @torch.inference_mode()
    def predict(self, batch: list[Any]) -> Sequence[Any]:
        with using(self._device):
            best = self._model(torch.stack(batch).to(self._device)).argmax(dim=1).cpu()
        return [self._names[index] for index in best.tolist()]
