"""The model files: downloaded, or exported from their public weights with PyTorch.

`python -m benchmarks.models.files [MODEL ...]` fetches them ahead of time and prints their paths.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import cached_assets_path, hf_hub_download


def tokens(batch, length=16):
    """Random words, with padding at the end of all rows but the first."""
    lengths = np.linspace(length, (length + 1) // 2, batch).astype(np.int64)
    return {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, (batch, length)),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
    }


def sentences(batch, length=16):
    return tokens(batch, length) | {"token_type_ids": np.zeros((batch, length), np.int64)}


def _noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def images(batch, side=224):
    return {"pixel_values": _noise(batch, 3, side, side)}


def spectrograms(batch, frames=3000):
    return {"input_features": _noise(batch, 80, frames)}


def waveforms(batch, samples=16000):
    return {"input_values": _noise(batch, samples)}


class Model(NamedTuple):
    repository: str
    make_feeds: Callable
    loader: str = ""
    """The class in `transformers` that loads it, unless the repository holds an ONNX file."""
    open_axes: tuple[str, ...] = ("batch",)
    part: str = ""
    """The submodule to export, if not the whole."""


_SEQUENCES = ("batch", "length")
MODELS = {
    "minilm": Model("Xenova/all-MiniLM-L6-v2", sentences),
    "resnet18": Model("microsoft/resnet-18", images, "AutoModelForImageClassification"),
    "vit": Model("google/vit-base-patch16-224", images, "AutoModelForImageClassification"),
    "distilbert": Model("distilbert/distilbert-base-uncased", tokens, "AutoModel", _SEQUENCES),
    "whisper": Model("openai/whisper-tiny", spectrograms, "AutoModel", part="encoder"),
    "t5": Model("google-t5/t5-small", tokens, "T5EncoderModel", _SEQUENCES),
    "wav2vec2": Model("facebook/wav2vec2-base-960h", waveforms, "AutoModelForCTC", _SEQUENCES),
}


def feeds_of(name, *size):
    return MODELS[name].make_feeds(*size)


def path_of(name):
    if not (model := MODELS[name]).loader:
        return Path(hf_hub_download(model.repository, "onnx/model.onnx"))
    path = cached_assets_path("cubelet", "models") / f"{name}.onnx"
    if not path.exists():
        export(model, partial := path.with_suffix(".partial"))
        partial.replace(path)
    return path


def export(model, path):
    import torch
    import transformers

    whole = getattr(transformers, model.loader).from_pretrained(model.repository)
    feeds = model.make_feeds(2)

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = whole.get_submodule(model.part)

        def forward(self, *inputs):
            return self.model(**dict(zip(feeds, inputs, strict=True)))[0]

    with torch.no_grad():
        torch.onnx.export(
            FirstOutput().eval(),
            tuple(map(torch.from_numpy, feeds.values())),
            str(path),
            input_names=list(feeds),
            output_names=["output"],
            dynamic_axes={name: dict(enumerate(model.open_axes)) for name in feeds},
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        print(path_of(name))
