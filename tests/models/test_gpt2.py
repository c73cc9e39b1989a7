"""`examples/gpt2.py` against transformers, on distilgpt2."""

import copy
import sys

import pytest
import torch
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from cubelet.runtime import compiler
from examples import gpt2

PROMPTS = [
    "The best way to learn about compilers is",
    "Hello",
    "In 1969, two astronauts walked on the Moon. When they came back,",
    "def fibonacci(n):\n    if n < 2:",
    "Café, naïve, 東京: words from many languages can",
]


@pytest.fixture(scope="module")
def folder():
    return gpt2.download()


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(gpt2.MODEL)


@pytest.fixture(scope="module")
def model(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


@pytest.fixture(scope="module")
def program(folder):
    return gpt2.compile_model(folder)


def greedy(model, prompt, count):
    options = {"max_new_tokens": count, "do_sample": False, "eos_token_id": [], "pad_token_id": 0}
    tokens = torch.tensor([prompt])
    return model.generate(tokens, attention_mask=torch.ones_like(tokens), **options)[
        0, -count:
    ].tolist()


@pytest.mark.parametrize("text", PROMPTS)
def test_64_greedy_tokens_with_no_further_compile(program, model, tokenizer, text, monkeypatch):
    monkeypatch.setattr(compiler, "compile_module", None)
    prompt = tokenizer(text)["input_ids"]
    assert list(gpt2.generate(program.session(), prompt, 64)) == greedy(model, prompt, 64)


def test_int8_gives_the_tokens_of_the_rounded_weights(folder, model, tokenizer):
    weights, rounded = gpt2.quantize(load_file(folder / "model.safetensors")), copy.deepcopy(model)
    for name, parameter in rounded.named_parameters():
        if name.endswith("weight") and (scale := weights.get(name[:-6] + "scale")) is not None:
            parameter.data = torch.tensor(
                weights[name] * (scale[:, None] if "wte" in name else scale)
            )
    prompt = tokenizer(PROMPTS[0])["input_ids"]
    found = gpt2.generate(gpt2.compile_model(folder, int8=True), prompt, 32)
    assert list(found) == greedy(rounded, prompt, 32)


def test_the_command_prints_the_text(model, tokenizer, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gpt2.py", PROMPTS[0], "--tokens", "8"])
    gpt2.main()
    rest = tokenizer.decode(greedy(model, tokenizer(PROMPTS[0])["input_ids"], 8))
    assert capsys.readouterr().out == f"{PROMPTS[0]}{rest}\n"
