"""Greedy decoding of distilgpt2 by each system, in a worker of its own."""

from functools import partial
from time import perf_counter

from examples import gpt2

PROMPT = [464, 1266, 835, 284, 2193, 318]
"""The best way to learn is"""
TOKENS = 64

_loaded = {}


def _cubelet(int8):
    program = gpt2.compile_model(gpt2.download(), int8)

    def generate():
        program.reset()
        return gpt2.generate(program, PROMPT, TOKENS + 1)

    return generate


def _transformers():
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(gpt2.download(), dtype=torch.float32).eval()

    @torch.inference_mode()
    def generate():
        """A bare loop, which is quicker than the model's own `generate`."""
        tokens, cache = torch.tensor([PROMPT]), None
        for _ in range(TOKENS + 1):
            output = model(tokens, past_key_values=cache, use_cache=True)
            tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
            yield int(tokens)

    return generate


SYSTEMS = {
    "f32": partial(_cubelet, False),
    "int8": partial(_cubelet, True),
    "transformers": _transformers,
}


def load(name):
    """Gives the bytes of the matrices that each token reads."""
    _loaded["generate"] = SYSTEMS[name]()
    return (6 * 12 * 768 + 50257) * 768 * (1 if name == "int8" else 4)


def decode():
    """The mean seconds of a token after the first, and those tokens."""
    next(tokens := _loaded["generate"]())
    start = perf_counter()
    rest = list(tokens)
    return (perf_counter() - start) / len(rest), rest
