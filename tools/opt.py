"""`cubelet-opt`: parses IR, runs passes on it, and prints it as IR, LLVM IR, assembly or DOT."""

import argparse
import re
import shlex
import sys
import textwrap
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.universe import XDSL_UNIVERSE
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException
from xdsl.utils.target import Target
from xdsl.xdsl_opt_main import VersionAction, xDSLOptMain

from cubelet.core import plugins
from cubelet.core.errors import CompileError, Error
from cubelet.core.files import is_model
from cubelet.dialects.context import make_context, parse, to_text, with_plugins
from cubelet.dialects.locations import source_of
from cubelet.dialects.verify import verify
from cubelet.lowering import debugging, pipeline
from cubelet.passes.remarks import collect_remarks
from cubelet.tools import pipelines
from cubelet.tools.diagnostics import Diagnostic, exit_status, unmet_expectations
from cubelet.tools.options import add_input_arguments, add_size_argument, read_input
from cubelet.tools.targets import TARGETS
from cubelet.tools.universe import UNIVERSE

_SEPARATOR = re.compile(r"^[ \t]*// -----[ \t]*$", re.MULTILINE)


def split_chunks(text: str) -> Iterator[str]:
    """The parts between `// -----` lines, each padded so that its lines keep their numbers."""
    lines_above = 0
    for chunk in _SEPARATOR.split(text):
        yield "\n" * lines_above + chunk
        lines_above += chunk.count("\n")


class CubeletOptMain(xDSLOptMain):
    version_format = "cubelet-opt on xDSL {xdsl_version}"
    target: Target

    def register_all_dialects(self) -> None:
        self.ctx = make_context()

    def register_all_frontends(self) -> None:
        """The input is always IR."""

    def register_all_passes(self) -> None:
        ours = UNIVERSE.all_passes | pipelines.NAMED_PIPELINES
        self.available_passes.update(with_plugins("all_passes", ours))

    def register_all_targets(self) -> None:
        self.available_targets.update(with_plugins("all_targets", TARGETS))

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.prog = "cubelet-opt"
        arg_parser.set_defaults(frontend=None, disable_verify=False, syntax_highlight=False)
        add = arg_parser.add_argument
        add("input_file", nargs="?", default="-", help="an .mlir or .onnx file; default: stdin")
        add("-o", "--output-file", help="default: standard output")
        add("-p", "--passes", default="", help="such as 'dce,lower-to-simd{cpu=x86-64-v3}'")
        add("-t", "--target", default="mlir", help="mlir, llvm, asm or dot, with any {options}")
        add("-v", "--version", action=VersionAction, version_format=self.version_format)
        add_size_argument(arg_parser, "fix a dimension of a model")
        flags = {
            "--list-passes": "list the passes with their options, and stop",
            "--split-input-file": "treat the parts between '// -----' lines as separate inputs",
            "--verify-diagnostics": "succeed only if the errors are those that comments expect",
            "--print-op-generic": "print ops in the generic syntax",
            "--allow-unregistered-dialect": "accept unknown ops in the generic syntax",
            "--run-reproducer": "take the passes from the first line, which --reproducer wrote",
        }
        for flag, meaning in flags.items():
            add(flag, action="store_true", help=meaning)
        debugging.add_arguments(arg_parser)
        group = arg_parser.add_argument_group("checking results")
        group.add_argument(
            "--check-each-pass",
            action="store_true",
            help="interpret the program after each pass, and name the first that changes a result",
        )
        group.add_argument("--tolerance", type=float, help="of floats, relative to the largest")
        group.add_argument(
            "--input",
            dest="inputs",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="as for cubelet-run; the other parameters get seeded random values",
        )
        add_input_arguments(group)

    def setup_pipeline(self) -> None:
        try:
            self.pipeline = PassPipeline.parse_spec(self.available_passes, self.args.passes)
            spec = parse_spec(self.args.target)
            self.target = cast(Any, self.available_targets[spec.name])().from_spec(spec)
        except (ValueError, KeyError, ArgSpecParseError) as error:
            raise Error(str(error).strip(), remedy="See cubelet-opt --list-passes.") from None
        if unknown := set(self.args.print_ir_after) - self.available_passes.keys():
            raise Error(f"there is no pass '{min(unknown)}' to print the IR after")

    def run(self) -> int:  # pyright: ignore[reportIncompatibleMethodOverride]
        if self.args.list_passes:
            self.list_passes()
            return 0
        text, name = self.read()
        if self.args.run_reproducer:
            self.read_reproducer(text, name)
        outputs, failed = [], False
        for chunk in split_chunks(text) if self.args.split_input_file else [text]:
            output, diagnostics = self.process(chunk, name)
            outputs.append(output)
            if self.args.verify_diagnostics:
                diagnostics = unmet_expectations(chunk, name, diagnostics)
            for diagnostic in diagnostics:
                diagnostic.report()
                failed |= diagnostic.severity == "error"
        if self.args.output_file is None:
            sys.stdout.write("// -----\n".join(outputs))
        elif not failed:
            Path(self.args.output_file).write_text("// -----\n".join(outputs), encoding="utf-8")
        return int(failed)

    def read(self) -> tuple[str, str]:
        """The input as IR, and its name."""
        if is_model(path := self.args.input_file):
            from cubelet.tools.models import model_text  # With NumPy and LLVM, which are slow.

            return model_text(path, dict(self.args.size)), path
        if self.args.size:
            raise Error(f"--size is for ONNX models, but {path} is none")
        return read_input(path)

    def list_passes(self) -> None:
        for name, load in self.available_passes.items():
            if name in XDSL_UNIVERSE.all_passes:
                continue
            try:
                pass_type = load()
            except Error as error:
                plugins.warn(error)
                continue
            summary = " ".join(pipelines.description_of(pass_type).partition("\n\n")[0].split())
            print(pipelines.usage_of(pass_type) + (f"\n    {summary}" if summary else ""))
        names = ", ".join(XDSL_UNIVERSE.all_passes)
        print("\nFrom xDSL:", textwrap.fill(names, 100, break_on_hyphens=False), sep="\n")

    def read_reproducer(self, text: str, name: str) -> None:
        line = text.partition("\n")[0]
        if not line.startswith(debugging.REPRODUCER_PREFIX):
            raise Error(f"{name} does not start with '{debugging.REPRODUCER_PREFIX.strip()}'")
        parser = argparse.ArgumentParser(name)
        parser.add_argument("-p", dest="passes")
        parser.add_argument("-t", dest="target")
        parser.parse_args(shlex.split(line.removeprefix(debugging.REPRODUCER_PREFIX)), self.args)
        self.setup_pipeline()

    def process(self, text: str, name: str) -> tuple[str, list[Diagnostic]]:
        output, errors = "", []
        with collect_remarks() as remarks:
            try:
                output = self.compile(parse(text, name, self.ctx))
            except Error as error:
                errors.append(Diagnostic.of(error))
        shown = remarks if self.args.remarks else []
        return output, [Diagnostic("remark", each.text, each.location) for each in shown] + errors

    def compile(self, module: ModuleOp) -> str:
        passes: list[ModulePass] = list(self.pipeline.passes)
        if isinstance(self.target, pipeline.Options) and not self.args.run_reproducer:
            chosen = {name: getattr(self.target, name) for name in vars(pipeline.Options())}
            passes.append(pipelines.lower_to("llvm")(**chosen))
        debugger, checker = debugging.Debugger(self.args, target=self.args.target), None
        if self.args.check_each_pass:
            from cubelet.tools.checking import ResultChecker

            verify(module)
            checker = ResultChecker(module, self.args)
        debugger.run(self.ctx, module, passes, checker)
        if checker:
            checker.finish()
        if self.target.name == "mlir":
            generic, locations = self.args.print_op_generic, self.args.print_debuginfo
            return to_text(module, generic=generic, locations=locations)
        with debugger.reproducing(module, ()):
            try:
                self.target.emit(self.ctx, module, output := StringIO())
            except DiagnosticException as error:
                raise CompileError(str(error), source_of(module)) from None
        return output.getvalue()


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Parses IR, runs passes on it, and prints it as IR, LLVM IR, assembly or DOT."
    return exit_status(lambda: CubeletOptMain(description, arguments).run())


if __name__ == "__main__":
    sys.exit(main())
