"""Runs passes under watch, for `cubelet-opt` and for Python programs that set `CUBELET_DEBUG`."""

import argparse
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import perf_counter
from typing import NoReturn, Protocol, runtime_checkable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from cubelet.core.errors import CompileError, Error
from cubelet.core.recursion import compiler_stack
from cubelet.dialects.context import to_text
from cubelet.dialects.locations import source_of
from cubelet.dialects.verify import verify
from cubelet.passes.remarks import collect_remarks

REPRODUCER_PREFIX = "// RUN: cubelet-opt %s "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("debugging (reports go to standard error)")
    flags = {
        "--print-ir-after-all": "print the IR after each pass that changes it",
        "--print-debuginfo": "print each op's location with the IR",
        "--time-passes": "print the time that each pass takes",
        "--remarks": "say which lines became gathers, scatters or scalar code, and why",
    }
    for flag, meaning in flags.items():
        group.add_argument(flag, action="store_true", help=meaning)
    group.add_argument(
        "--print-ir-after",
        action="append",
        default=[],
        metavar="PASS",
        help="print the IR after this pass, if it changes it; may be repeated",
    )
    group.add_argument(
        "--reproducer",
        metavar="FILE",
        help="if a pass fails, save its input and the rest of the pipeline there",
    )


@runtime_checkable
class Pipeline(Protocol):
    """A pass that stands for others, which depend on the module as it then is."""

    def expand(self, module: ModuleOp) -> list[ModulePass]: ...


class _EnvironmentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"CUBELET_DEBUG: {message}", remedy=self.format_usage().strip())


def _report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Debugger:
    """Verifies the IR around each pass, and does what the options of `add_arguments` ask."""

    def __init__(
        self, options: argparse.Namespace, *, target: str = "mlir", prints_remarks: bool = False
    ) -> None:
        self.options = options
        self.target = target
        self.prints_remarks = prints_remarks

    @classmethod
    def from_flags(cls, flags: str) -> "Debugger":
        parser = _EnvironmentParser("CUBELET_DEBUG=", add_help=False)
        add_arguments(parser)
        options = parser.parse_args([] if flags == "1" else shlex.split(flags))
        return cls(options, prints_remarks=options.remarks)

    def run(
        self,
        context: Context,
        module: ModuleOp,
        passes: Sequence[ModulePass],
        after_each: Callable[[ModulePass, ModuleOp], None] | None = None,
    ) -> None:
        verify(module)
        remaining = list(passes)
        seconds: defaultdict[str, float] = defaultdict(float)
        with collect_remarks() if self.prints_remarks else nullcontext([]) as remarks:
            while remaining:
                if isinstance(step := remaining[0], Pipeline):
                    remaining[:1] = step.expand(module)
                    continue
                with self.reproducing(module, remaining), self._printing(step, module):
                    start = perf_counter()
                    _apply(step, context, module)
                    seconds[step.name] += perf_counter() - start
                    verify(module, step.name)
                if after_each:
                    after_each(step, module)
                del remaining[0]
        for remark in remarks:
            _report(f"{remark.location or '?'}: remark: {remark.text}")
        if self.options.time_passes:
            for name, taken in [*seconds.items(), ("total", sum(seconds.values()))]:
                _report(f"{taken * 1e3:9.2f} ms  {name}")

    @contextmanager
    def _printing(self, step: ModulePass, module: ModuleOp) -> Generator[None]:
        if not (self.options.print_ir_after_all or step.name in self.options.print_ir_after):
            yield
            return
        before = to_text(module, locations=self.options.print_debuginfo)
        yield
        after = to_text(module, locations=self.options.print_debuginfo)
        _report(f"// {step.name} changed nothing" if after == before else f"// IR after {step}")
        if after != before:
            _report(after)

    @contextmanager
    def reproducing(self, module: ModuleOp, passes: Sequence[ModulePass]) -> Generator[None]:
        """On failure, save the module as it is now, with the passes that were still to run."""
        if not (path := self.options.reproducer):
            yield
            return
        arguments = ["-p", ",".join(map(str, passes)), "-t", self.target]
        text = f"{REPRODUCER_PREFIX}{shlex.join(arguments)}\n{to_text(module, locations=True)}"
        try:
            yield
        except BaseException:  # An interrupt too: that is how an endless pass ends.
            Path(path).write_text(text, encoding="utf-8")
            _report(f"To see this again, run: cubelet-opt --run-reproducer {shlex.quote(path)}")
            raise


@compiler_stack()
def _apply(step: ModulePass, context: Context, module: ModuleOp) -> None:
    try:
        step.apply(context, module)
    except DiagnosticException as error:
        raise CompileError(f"pass '{step.name}' failed: {error}", source_of(module)) from None
    except Error:
        raise
    except Exception as error:
        error.add_note(f"This is a fault of the pass '{step.name}'.")
        raise
