"""The model files: downloaded, or exported from their public weights with PyTorch.

`python -m benchmarks.models.files [MODEL ...]` fetches them ahead of time and prints their paths.
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path, hf_hub_download


def tokens(batch, length, names=("input_ids", "attention_mask")):
    """Random words, with padding at the end of all rows but the first."""
    rng = np.random.default_rng(0)
    lengths = np.linspace(length, (length + 1) // 2, batch).astype(np.int64)
    feeds = {
        "input_ids": rng.integers(1000, 30000, (batch, length)),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }
    return {name: feeds[name] for name in names}


def sentences(batch, length):
    return tokens(batch, length, ("input_ids", "attention_mask", "token_type_ids"))


def images(batch, side):
    shape = (batch, 3, side, side)
    return {"pixel_values": np.random.default_rng(0).standard_normal(shape, np.float32)}


# The repository, the class in `transformers` that exports it, and what makes its feeds.
MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", None, sentences),
    "resnet18": ("microsoft/resnet-18", "AutoModelForImageClassification", images),
    "vit": ("google/vit-base-patch16-224", "AutoModelForImageClassification", images),
    "distilbert": ("distilbert/distilbert-base-uncased", "AutoModel", tokens),
}


def feeds_of(name, *size):
    return MODELS[name][2](*size)


def path_of(name):
    repository, loader, make_feeds = MODELS[name]
    if loader is None:
        return Path(hf_hub_download(repository, "onnx/model.onnx"))
    path = cached_assets_path("cubelet", "models") / f"{name}.onnx"
    if not path.exists():
        _export(repository, loader, make_feeds, partial := path.with_suffix(".partial"))
        partial.replace(path)
    return path


def _export(repository, loader, make_feeds, path):
    import torch
    import transformers

    feeds = make_feeds(2, 224 if make_feeds is images else 16)
    axes = {0: "batch"} if make_feeds is images else {0: "batch", 1: "length"}

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(transformers, loader).from_pretrained(repository)

        def forward(self, *inputs):
            return self.model(**dict(zip(feeds, inputs, strict=True)))[0]

    with torch.no_grad():
        torch.onnx.export(
            FirstOutput().eval(),
            tuple(map(torch.from_numpy, feeds.values())),
            str(path),
            input_names=list(feeds),
            output_names=["output"],
            dynamic_axes=dict.fromkeys(feeds, axes),
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    for model in sys.argv[1:] or MODELS:
        print(path_of(model))
