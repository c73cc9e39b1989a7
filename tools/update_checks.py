"""`cubelet-update-checks`: rewrites the CHECK lines of lit tests from today's output.

It runs the first RUN line that ends in `| filecheck %s`, and puts each chunk's lines below it.
Read them before you commit them: they only say what the compiler does, not what it should do.
"""

import argparse
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cubelet.core.errors import Error
from cubelet.dialects.context import read_source
from cubelet.tools.diagnostics import exit_status

_RUN = re.compile(r"^// RUN: (?:%roundtrip|(.*?)\s*\|\s*filecheck %s)\s*$", re.MULTILINE)
_CHECK = re.compile(r"^[ \t]*// CHECK(-[A-Z]+(-\d+)?)?:.*\n?", re.MULTILINE)
_FUNCTION = re.compile(r"\s*\w+\.func (?:private )?@[^(]*\(")
_VALUE_OR_STRING = re.compile(r'%[\w$.-]+|"[^"]*"')
_SEPARATOR = "// -----\n"


def _escape(text: str) -> str:
    return re.sub(r"\[\[|\{\{", lambda match: "{{" + re.escape(match[0]) + "}}", text)


class _Captures:
    """Turns each value's name into a variable, so that the test follows the data flow alone."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self.taken: Counter[str] = Counter()

    def __call__(self, match: re.Match[str]) -> str:
        if (name := match[0]).startswith('"'):
            return name
        if name in self.variables:
            return f"%[[{self.variables[name]}]]"
        stem = re.sub("[^A-Z]", "", name.upper()) or "V"
        self.variables[name] = f"{stem}{self.taken[stem] or ''}"
        self.taken[stem] += 1
        return f"%[[{self.variables[name]}:\\w+]]"


def check_lines(output: str, keep_names: bool) -> list[str]:
    lines = [line for line in output.splitlines() if line.strip()]
    if lines[:1] == ["builtin.module {"]:
        lines = [line.removeprefix("  ") for line in lines[1:-1]]
    checks, captures = [], _Captures()
    for line in map(_escape, lines):
        if starts_function := bool(_FUNCTION.match(line)):
            captures = _Captures()
        text = line if keep_names else _VALUE_OR_STRING.sub(captures, line)
        checks.append(f"// CHECK{':     ' if starts_function or not checks else '-NEXT:'} {text}\n")
    return checks


def update(path: str) -> None:
    text = read_source(path)
    if (run := _RUN.search(text)) is None:
        raise Error(f"{path} has no RUN line that ends in '| filecheck %s'")
    command = run[1] or "cubelet-opt --split-input-file %s"
    command = command.replace("%s", shlex.quote(path))
    command = command.replace("%S", shlex.quote(str(Path(path).parent)))
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        raise Error(f"{path} is unchanged, because this failed: {command}")
    chunks, outputs = text.split(_SEPARATOR), done.stdout.split(_SEPARATOR)
    if len(chunks) != len(outputs):
        chunks, outputs = [text], [done.stdout.replace(_SEPARATOR, "")]
    updated = [
        _CHECK.sub("", chunk).rstrip() + "\n\n" + "".join(check_lines(output, run[1] is None))
        for chunk, output in zip(chunks, outputs, strict=True)
    ]
    Path(path).write_text(f"\n{_SEPARATOR}".join(updated), encoding="utf-8")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="cubelet-update-checks", description=__doc__)
    parser.add_argument("tests", nargs="+", help="the .mlir files to rewrite")
    paths = parser.parse_args(arguments).tests
    return max(exit_status(lambda path=path: update(path)) for path in paths)


if __name__ == "__main__":
    sys.exit(main())
