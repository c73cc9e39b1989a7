"""Text generation with GPT-2: a graph with a loop over the layers and a cache of keys and values.

    pip install huggingface_hub safetensors tokenizers
    python examples/gpt2.py "The meaning of life is"
    python examples/gpt2.py --int8 "The meaning of life is"

One step takes one token. It is a single native call, and is compiled once for every length. Its
time is that of reading the weights, so `--int8` keeps the matrices as bytes, with a scale for each
of their results.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import cubelet as cb

MODEL = "distilbert/distilgpt2"


def build_graph(config: dict, int8: bool = False) -> cb.Graph:
    width, heads, limit = config["n_embd"], config["n_head"], config["n_positions"]
    head, stored = (heads, width // heads), "i8" if int8 else "f32"
    g = cb.Graph()
    token, predicts = g.dynamic("token", "i64"), g.dynamic("predicts", "bool")
    next_token = g.volatile("next_token", "i64")
    position, length = g.persistent("position", "u32"), g.persistent("length", "u32")
    keys, values = (
        g.persistent(name, "f32", head, table=("l", "t"), fixed={"l": config["n_layer"]})
        for name in ("keys", "values")
    )

    def weight(name, *shape, dtype="f32"):
        if name.startswith("h."):
            return g.constant(name, dtype, shape, pattern=f"transformer.h.{{l}}.{name[2:]}")["l"]
        return g.constant(name, dtype, shape, ref=f"transformer.{name}")

    def widened(x):
        return g.op("cast", x, to="f32")

    def linear(x, name, inputs, outputs):
        product = g.op("dot", x, widened(weight(f"{name}.weight", inputs, outputs, dtype=stored)))
        if int8:
            product = g.op("mul", product, weight(f"{name}.scale", outputs))
        return g.op("add", product, weight(f"{name}.bias", outputs))

    def normalize(x, name):
        centred = g.op("sub", x, g.op("mean", x, axes=0))
        variance = g.op("mean", g.op("square", centred), axes=0)
        scale = g.op("rsqrt", g.op("add", variance, config["layer_norm_epsilon"]))
        scaled = g.op("mul", g.op("mul", centred, scale), weight(f"{name}.weight", width))
        return g.op("add", scaled, weight(f"{name}.bias", width))

    def attend(x):
        mixed = g.op("reshape", linear(x, "h.attn.c_attn", width, 3 * width), shape=(-1, head[1]))
        q, k, v = (g.op("chunk", mixed, axis=0, count=3, part=part) for part in range(3))
        g.cache_write(k, keys["l", position])
        g.cache_write(v, values["l", position])
        # Views of the caches, with the axes time, head and feature.
        k, v = g.cache_read(keys["l", :length]), g.cache_read(values["l", :length])
        scores = g.op("mul", g.op("sum", g.op("mul", k, q), axes=2), head[1] ** -0.5)
        shares = g.op("unsqueeze", g.op("softmax", scores, axis=0), axes=2)
        g.barrier()  # Fused with the softmax, this sum would read the cache one head at a time.
        blend = g.op("sum", g.op("mul", v, shares), axes=0)
        return linear(g.op("flatten", blend), "h.attn.c_proj", width, width)

    def feed_forward(x):
        wide = g.op("gelu", linear(x, "h.mlp.c_fc", width, 4 * width))
        return linear(wide, "h.mlp.c_proj", 4 * width, width)

    words = weight("wte.weight", config["vocab_size"], width, dtype=stored)
    word_scales = weight("wte.scale", config["vocab_size"]) if int8 else None
    places = weight("wpe.weight", limit, width)
    with g.block("entry"):
        word = widened(g.op("index_select", words, token, axis=0))
        if int8:
            word = g.op("mul", word, g.op("index_select", word_scales, token, axis=0))
        hidden = g.op("add", word, g.op("index_select", places, g.cache_read(position), axis=0))
        g.cache_increment(length)
        with g.loop("l", 0, config["n_layer"], label="layers"):
            g.op("add", hidden, attend(normalize(hidden, "h.ln_1")), out=hidden)
            g.op("add", hidden, feed_forward(normalize(hidden, "h.ln_2")), out=hidden)
        g.cache_increment(position)
        g.branch(predicts, "predict", "skip")
    with g.block("predict"):
        logits = g.op("dot", widened(words), normalize(hidden, "ln_f"))
        g.op("argmax", g.op("mul", logits, word_scales) if int8 else logits, axis=0, out=next_token)
    with g.block("skip"):
        g.return_()
    return g


def quantize(weights: dict) -> dict:
    """Each matrix that is multiplied becomes bytes, and a scale for each of its results."""
    quantized = dict(weights)
    for name, matrix in weights.items():
        if matrix.ndim == 2 and not name.endswith("wpe.weight"):
            depth = 1 if name.endswith("wte.weight") else 0
            scale = np.abs(matrix).max(depth, keepdims=True) / 127
            quantized[name] = np.rint(matrix / scale).astype(np.int8)
            quantized[name.replace("weight", "scale")] = scale.ravel()
    return quantized


def compile_model(folder: Path, int8: bool = False) -> cb.GraphProgram:
    from safetensors.numpy import load_file

    graph = build_graph(json.loads((folder / "config.json").read_text()), int8)
    path = folder / "model.safetensors"
    return graph.compile(quantize(load_file(path)) if int8 else path)


def generate(program: cb.GraphProgram, prompt: Sequence[int], count: int) -> Iterator[int]:
    """The likeliest tokens after the prompt, each as soon as it is known."""
    for token in prompt[:-1]:
        program.step(token=token, predicts=False)
    token = prompt[-1]
    for _ in range(count):
        token = int(program.step(token=token, predicts=True)["next_token"])
        yield token


def download() -> Path:
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(snapshot_download(MODEL, allow_patterns=files))


def main() -> None:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    parser = argparse.ArgumentParser(description="Continue a text with distilgpt2.")
    parser.add_argument("prompt", nargs="?", default="The best way to learn about compilers is")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    parser.add_argument("--model", type=Path, help=f"a folder with the files of {MODEL}")
    parser.add_argument("--int8", action="store_true", help="quantize the matrices")
    options = parser.parse_args()
    folder = options.model or download()
    config = json.loads((folder / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    stream = DecodeStream(skip_special_tokens=False)
    prompt = tokenizer.encode(options.prompt).ids or [config["bos_token_id"]]
    if len(prompt) + options.tokens - 1 > config["n_positions"]:
        parser.error(f"the model takes at most {config['n_positions']} tokens in all")
    program = compile_model(folder, options.int8)
    print(options.prompt, end="", flush=True)
    for token in generate(program, prompt, options.tokens):
        if token == config["eos_token_id"]:
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
