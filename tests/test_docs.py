"""The code in the README and the docs runs, links lead somewhere, and the reference is current."""

import os
import re
from pathlib import Path

import documents
import forkserver
import pytest

from cubelet.dialects.context import DIALECTS, make_context
from cubelet.dialects.parser import Lines, LocatingParser
from cubelet.tools import reference

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
INSTALLS_A_PACKAGE = "plugin-tutorial.md"  # .ci/run follows it, in an environment of its own.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page, tmp_path, monkeypatch):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text(encoding="utf-8"))
    for target in re.findall(r"\]\(([\w./-]+)[#)]", prose):
        assert (page.parent / target).exists(), f"the link to {target} leads nowhere"
    if page.name != INSTALLS_A_PACKAGE:
        monkeypatch.chdir(tmp_path)
        documents.follow(page, os.environ | {"PATH": forkserver.search_path()})


def test_the_reference_is_current():
    written = {path.name: path.read_text("utf-8") for path in ROOT.glob("docs/reference/*")}
    stale = [name for name, text in reference.pages().items() if written.pop(name, "") != text]
    assert not stale and not written, "run: python -m cubelet.tools.reference docs/reference"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_op_has_a_meaning_and_an_example(dialect):
    for op in DIALECTS[dialect]().operations:
        paragraphs = list(reference.paragraphs(op))
        assert not paragraphs[0][1], f"{op.name} has no description"
        assert any(is_example and op.name in text for text, is_example in paragraphs), op.name


@pytest.mark.parametrize("dialect", ["kernel", "variable", "simd"])
def test_examples_parse(dialect):
    """In these dialects each op states its operands' types, so it can be read on its own."""
    for op in DIALECTS[dialect]().operations:
        for text in (text for text, is_example in reference.paragraphs(op) if is_example):
            parser = LocatingParser(make_context(), text, Lines(text, op.name))
            assert op in set(map(type, iter(parser.parse_optional_operation, None)))
            assert parser.pos == len(text), text
