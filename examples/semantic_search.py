"""Search a text file by meaning, with the ONNX export of the sentence model all-MiniLM-L6-v2.

    pip install onnx huggingface_hub tokenizers
    python examples/semantic_search.py notes.txt "how do I get my money back"

Each batch has its own size and length, and one compile serves them all.
"""

import argparse
import sys
import textwrap
from itertools import groupby
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from cubelet.onnx import Session

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 16
MAX_TOKENS = 256
PASSAGE_CHARACTERS = 700


class Embedder:
    def __init__(self):
        self.session = Session(hf_hub_download(MODEL, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding()

    def __call__(self, texts: list[str]) -> np.ndarray:
        """A unit vector for each text. Texts of like length share a batch, which saves padding."""
        order = np.argsort([len(text) for text in texts])
        batches = np.split(order, range(BATCH, len(order), BATCH))
        vectors = np.concatenate([self.embed([texts[i] for i in batch]) for batch in batches])
        return vectors[np.argsort(order)]

    def embed(self, texts: list[str]) -> np.ndarray:
        encodings = self.tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encodings])
        mask = np.array([each.attention_mask for each in encodings])
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (states,) = self.session.run(["last_hidden_state"], feeds)
        sums = np.einsum("bt,btd->bd", mask.astype(np.float32), states)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def passages_of(text: str) -> list[tuple[int, str]]:
    """The paragraphs, or the lines if there is only one, each with the number of its first line."""
    lines = [(number, line.split()) for number, line in enumerate(text.split("\n"), 1)]
    paragraphs = [list(run) for has_words, run in groupby(lines, lambda x: bool(x[1])) if has_words]
    if len(paragraphs) == 1:
        paragraphs = [[line] for line in paragraphs[0]]
    return [
        (paragraph[0][0], part)
        for paragraph in paragraphs
        for part in textwrap.wrap(
            " ".join(word for _, words in paragraph for word in words), PASSAGE_CHARACTERS
        )
    ]


def as_text(argument: str) -> str:
    """In an ASCII locale, Python leaves the other bytes of an argument undecoded."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help="text in UTF-8")
    parser.add_argument("queries", nargs="+", type=as_text)
    parser.add_argument("--top", type=int, default=3, help="how many passages to show for each")
    options = parser.parse_args()
    sys.stdout.reconfigure(errors="replace")
    try:
        passages = passages_of(options.file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        sys.exit(f"cannot read {options.file} as UTF-8 text: {error}")
    if not passages:
        sys.exit(f"{options.file} holds no text")
    embed = Embedder()
    vectors = embed([text for _, text in passages])
    for query, scores in zip(options.queries, embed(options.queries) @ vectors.T, strict=True):
        print(query)
        for best in np.argsort(-scores, kind="stable")[: options.top]:
            line, text = passages[best]
            print(f"  {scores[best]:.2f}  line {line}: {textwrap.shorten(text, 160)}")


if __name__ == "__main__":
    main()
