"""`cubelet-reduce`: shrinks an IR file for as long as a command still fails on it.

The command gets a file in place of `{}`, or else as its last argument. It must fail with the same
exit status as on the whole input, and is only ever given valid IR.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects.builtin import ModuleOp

from cubelet.core.errors import Error
from cubelet.dialects.context import parse_file, to_text
from cubelet.dialects.verify import verify
from cubelet.tools.diagnostics import exit_status
from cubelet.tools.shrinking import op_count, shrink


class _Test:
    def __init__(self, options: argparse.Namespace, path: Path) -> None:
        self.options, self.path = options, path
        words = options.command
        self.command = [word.replace("{}", str(path)) for word in words]
        if self.command == words:
            self.command.append(str(path))
        self.runs = 0

    def failure(self, text: str) -> int | str | None:
        """How the command fails on this IR, or None if it passes or says the wrong thing."""
        self.path.write_text(text, encoding="utf-8")
        self.runs += 1
        with subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                output = process.communicate(timeout=self.options.timeout)[0]
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as reason:
                os.killpg(process.pid, signal.SIGKILL)
                if isinstance(reason, KeyboardInterrupt):
                    raise
                return "timeout"
        matches = self.options.match.search(output.decode(errors="replace"))
        return process.returncode if process.returncode and matches else None


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _save(module: ModuleOp, path: str | None) -> None:
    """After each step, so that neither a bad path nor a kill wastes a long search."""
    if path:
        Path(path).write_text(to_text(module), encoding="utf-8")


def _reduce(options: argparse.Namespace) -> None:
    module = parse_file(options.input)
    verify(module)
    with TemporaryDirectory() as folder:
        test = _Test(options, Path(folder, Path(options.input).name))
        if (failure := test.failure(to_text(module))) is None:
            raise Error(
                f"the command does not fail on {options.input}"
                + (" with a matching message" if options.match.pattern else "")
            )
        _save(smallest := module, options.output)
        try:
            for smallest in shrink(module, lambda text: test.failure(text) == failure):
                print(f"{op_count(smallest)} ops after {test.runs} runs", file=sys.stderr)
                _save(smallest, options.output)
        except KeyboardInterrupt:
            print("interrupted; keeping the smallest so far", file=sys.stderr)
    print(f"reduced {op_count(module)} ops to {op_count(smallest)}", file=sys.stderr)
    _save(smallest, options.output)
    if not options.output:
        sys.stdout.write(to_text(smallest))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="cubelet-reduce", description=__doc__)
    parser.add_argument("input", help="a valid .mlir file")
    parser.add_argument("command", nargs="+", help="the test, after --")
    parser.add_argument("-o", "--output", help="where to write the result; default: print it")
    parser.add_argument(
        "--match", type=_pattern, default="", metavar="REGEX", help="what the failure must print"
    )
    parser.add_argument(
        "--timeout", type=float, default=60, help="seconds after which a run counts as a hang"
    )
    options = parser.parse_intermixed_args(arguments)
    return exit_status(lambda: _reduce(options))


if __name__ == "__main__":
    sys.exit(main())
