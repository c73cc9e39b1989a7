"""Mutates the inputs of the lit suite. Each mutant must be valid IR or give a located error.

python tests/tools/mutate.py --seed 1 --count 5000 [--compile]
"""

import argparse
import contextlib
import random
import re
import signal
import sys
import traceback
from collections import Counter
from functools import cache
from pathlib import Path

from cubelet.core.errors import CompileError
from cubelet.core.target import find_target
from cubelet.dialects.context import parse, to_text
from cubelet.dialects.verify import verify
from cubelet.lowering import pipeline
from cubelet.lowering.llvm.emitter import build_artefact

SECONDS_FOR_EACH = 20
TOKEN = re.compile(r'"[^"\n]*"|[%@^!#]?[A-Za-z_][\w.]*|%\d+|-?\d+(?:\.\d+)?|\S')
NUMBERS = ["0", "1", "-1", "3", "65", "4097", "2147483648", "9223372036854775807", "1" + "0" * 30]
TYPES = ["i1", "ui8", "i7", "i64", "bf16", "f64", "index", "vector<3xf32>", "tensor<2xf32>"]


@cache
def corpus():
    """Each chunk of each lit test, without its comments. The valid ones count eight times."""
    chunks = []
    for path in sorted((Path(__file__).parents[1] / "filecheck").rglob("*.mlir")):
        for chunk in path.read_text(encoding="utf-8").split("// -----"):
            code = [line for line in chunk.splitlines() if not re.fullmatch(r"\s*(//.*)?", line)]
            if 0 < len(code) <= 60:
                chunks += ["\n".join(code)] * (1 if "expected-error" in chunk else 8)
    return chunks


def kind_of(token):
    if re.fullmatch(r"(u?i|b?f)\d+|index", token):
        return "type"
    if re.fullmatch(r"-?[\d.]+", token):
        return "number"
    return ("op" if "." in token else "word") if token[0].isalpha() else token[0]


def change_token(text, rng):
    token = rng.choice(list(TOKEN.finditer(text)))
    kind = kind_of(token[0])
    source = text if kind in "%^@" or rng.random() < 0.5 else rng.choice(corpus())
    alike = [other for other in TOKEN.findall(source) if kind_of(other) == kind]
    alike += {"number": NUMBERS, "type": TYPES}.get(kind, []) * (1 + len(alike) // 10)
    junk = ["", token[0] * 2, rng.choice('(){}<>[]"\\?é\0')]
    new = rng.choice(alike if alike and rng.random() < 0.8 else junk)
    return text[: token.start()] + new + text[token.end() :]


def change_everywhere(text, rng):
    """Keeps types in step with each other, so that the mutant gets past the parser."""
    tokens = [token for token in TOKEN.findall(text) if kind_of(token) in ("type", "number")]
    old = rng.choice(tokens or ["f32"])
    if kind_of(old) == "type":
        return text.replace(old, rng.choice(TYPES))
    return re.sub(rf"(?<![\w.%]){re.escape(old)}(?![\d.])", rng.choice(NUMBERS), text)


def change_line(text, rng):
    lines = text.split("\n")
    line = lines[index := rng.randrange(len(lines))]
    if rng.random() < 0.7:
        del lines[index]
    if rng.random() < 0.6:
        lines.insert(rng.randrange(len(lines) + 1), line)
    return "\n".join(lines)


def mutant(seed, number):
    rng = random.Random(f"{seed}/{number}")
    text = rng.choice(corpus())
    if rng.random() < 0.25:
        with contextlib.suppress(CompileError):
            text = to_text(parse(text), generic=True)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        if text.strip():
            text = rng.choice((change_token, change_token, change_line, change_everywhere))(
                text, rng
            )
    return text


def outcome(text, compiles):
    """`refused`, `valid` or `compiled`. Anything else that happens is raised."""
    try:
        verify(module := parse(text, "mutant.mlir"))
    except CompileError as error:
        assert error.location is not None, f"no location: {error}"
        return "refused"
    verify(parse(to_text(module)))
    if not compiles:
        return "valid"
    try:
        pipeline.lower(module, after_each=lambda step, module: verify(module, step.name))
        build_artefact(module, find_target())
    except CompileError as error:
        assert error.location is not None and "after pass" not in error.message, error
        return "valid"
    return "compiled"


def on_alarm(*_):
    raise TimeoutError(f"no answer in {SECONDS_FOR_EACH} s of CPU time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--compile", action="store_true", help="take valid mutants to machine code")
    options, outcomes = parser.parse_args(), Counter()
    signal.signal(signal.SIGPROF, on_alarm)
    for number in range(options.count):
        text = mutant(options.seed, number)
        signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_EACH)  # A busy machine is no hang.
        try:
            outcomes[outcome(text, options.compile)] += 1
        except Exception:
            outcomes["FAULT"] += 1
            print(f"// ----- mutant {number}\n{text}\n{traceback.format_exc(limit=-3)}", flush=True)
    print(dict(outcomes))
    return 1 if outcomes["FAULT"] else 0


if __name__ == "__main__":
    sys.exit(main())
