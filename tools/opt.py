"""`cubelet-opt`: parses IR, runs passes on it, and prints it as IR, LLVM IR or assembly."""

import re
import sys
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline
from xdsl.universe import XDSL_UNIVERSE
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from cubelet.core.errors import Error
from cubelet.dialects.context import decode, make_context, parse, read_source, to_text
from cubelet.dialects.verify import verify
from cubelet.lowering import pipeline
from cubelet.tools.diagnostics import Diagnostic, exit_status, unmet_expectations
from cubelet.tools.targets import AssemblyTarget, LlvmTarget
from cubelet.tools.universe import UNIVERSE, LowerTo, named_pipeline

_SEPARATOR = re.compile(r"^[ \t]*// -----[ \t]*$", re.MULTILINE)


def split_chunks(text: str) -> Iterator[str]:
    """The parts between `// -----` lines, each padded so that its lines keep their numbers."""
    lines_above = 0
    for chunk in _SEPARATOR.split(text):
        yield "\n" * lines_above + chunk
        lines_above += chunk.count("\n")


class CubeletOptMain(xDSLOptMain):
    version_format = "cubelet-opt on xDSL {xdsl_version}"

    def register_all_dialects(self) -> None:
        self.ctx = make_context()

    def register_all_frontends(self) -> None:
        self.available_frontends.update(XDSL_UNIVERSE.all_frontends)

    def register_all_passes(self) -> None:
        self.available_passes.update(XDSL_UNIVERSE.all_passes | UNIVERSE.all_passes)

    def register_all_targets(self) -> None:
        self.available_targets.update(XDSL_UNIVERSE.all_targets)
        self.available_targets.update(llvm=lambda: LlvmTarget, asm=lambda: AssemblyTarget)

    def setup_pipeline(self) -> None:
        try:
            self.pipeline = PassPipeline.parse_spec(self.available_passes, self.args.passes)
            spec = parse_spec(self.args.target)
            target = self.available_targets[spec.name]().from_spec(spec)
            if isinstance(target, pipeline.Options):
                rest = named_pipeline("llvm")(cpu=target.cpu, sanitize=target.sanitize)
                self.pipeline = PassPipeline((*self.pipeline.passes, rest))
        except (ValueError, ArgSpecParseError) as error:
            raise Error(str(error).strip(), remedy="See cubelet-opt --list-passes.") from None

    def run(self) -> int:  # pyright: ignore[reportIncompatibleMethodOverride]
        path, name = self.args.input_file, self.args.input_file
        if path in (None, "-"):
            name = "<stdin>"
            text = decode(sys.stdin.buffer.read(), name)
        else:
            text = read_source(path)
        outputs, failed = [], False
        for chunk in split_chunks(text) if self.args.split_input_file else [text]:
            diagnostics = []
            try:
                outputs.append(self.process(chunk, name))
            except Error as error:
                outputs.append("")
                diagnostics.append(Diagnostic.of(error))
            if self.args.verify_diagnostics:
                diagnostics = unmet_expectations(chunk, name, diagnostics)
            for diagnostic in diagnostics:
                diagnostic.report()
                failed |= diagnostic.severity == "error"
        if self.args.output_file is None:
            sys.stdout.write("// -----\n".join(outputs))
        elif not failed:
            with open(self.args.output_file, "w", encoding="utf-8") as file:
                file.write("// -----\n".join(outputs))
        return int(failed)

    def process(self, text: str, name: str) -> str:
        module = parse(text, name, self.ctx)
        self.apply_passes(module)
        if self.args.target != "mlir":
            return self.output_resulting_program(module)
        return to_text(
            module, generic=self.args.print_op_generic, locations=self.args.print_debuginfo
        )

    def apply_passes(self, prog: ModuleOp) -> None:
        verify(prog)
        for listed in self.pipeline.passes:
            for step in listed.expand(prog) if isinstance(listed, LowerTo) else [listed]:
                step.apply(self.ctx, prog)
                verify(prog, step.name)


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Parses IR, runs passes on it, and prints it as IR, LLVM IR or assembly."
    return exit_status(lambda: CubeletOptMain(description, arguments).run())


if __name__ == "__main__":
    sys.exit(main())
