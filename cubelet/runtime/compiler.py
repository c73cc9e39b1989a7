"""What the runtime asks of the compiler. It imports xDSL, so a cache hit never imports it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass

from cubelet.core.abi import Artefact, Entry, Parameter
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import DType
from cubelet.core.errors import ArgumentError
from cubelet.core.plugins import installed
from cubelet.core.recursion import compiler_stack
from cubelet.core.target import find_target
from cubelet.dialects.context import to_text
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.types import find_item
from cubelet.lowering import pipeline
from cubelet.lowering.llvm import emitter, machine
from cubelet.passes.remarks import collect_remarks
from cubelet.runtime.grids import Grid
from cubelet.runtime.program import runnable_target
from cubelet.runtime.settings import Settings


def _lower(
    module: ModuleOp,
    stage: str,
    settings: Settings,
    granule: int = 0,
    after_each: Callable[[ModulePass, ModuleOp], None] | None = None,
) -> None:
    choices = {name: value for name, value in settings._asdict().items() if name != "interpret"}
    options = pipeline.Options(**choices, granule=granule)
    pipeline.lower(module, stage, options, after_each)


@compiler_stack()
def compile_module(
    module: ModuleOp,
    settings: Settings,
    granule: int = 0,
    after_each: Callable[[ModulePass, ModuleOp], None] | None = None,
) -> Artefact:
    """Machine code for this CPU, from a module of any level, which is used up."""
    target = runnable_target(settings.cpu)
    _lower(module, "llvm", settings, granule, after_each)
    return emitter.build_artefact(module, target)


def may_use_plug_ins(module: ModuleOp) -> bool:
    """If so, its code is not cached: keys do not cover the sources of other packages."""
    dialects = {op.dialect_name() for op in module.walk()}
    return any(plugin.scalar_ops or dialects & {*plugin.dialects} for plugin in installed())


def stage_text(module: ModuleOp, stage: str, settings: Settings) -> str:
    """The module at a dialect's level, as LLVM IR or as assembly. The module is used up."""
    stages = [*pipeline.LEVELS, "llvm", "asm"]
    present = {op.dialect_name() for op in module.walk()}
    stages = stages[next((n for n, level in enumerate(stages) if level in present), 0) :]
    if stage not in stages:
        raise ArgumentError(f"the stage must be one of {', '.join(stages)}, not {stage!r}")
    _lower(module, stage, settings)
    if stage in pipeline.LEVELS:
        return to_text(module)
    target = find_target(settings.cpu)
    text = emitter.emit_module(module, target).text
    return text if stage == "llvm" else machine.compile_assembly(text, target)


def explain(module: ModuleOp, settings: Settings) -> str:
    """What each entry point is specialised on, and what the passes did. The module is used up."""
    if any(op.dialect_name() in ("graph", "ssa") for op in module.ops):
        from cubelet.runtime.explaining import explain_plan

        return explain_plan(module, settings)
    target = find_target(settings.cpu)
    with collect_remarks() as remarks:
        _lower(module, "llvm", settings)
    lines = [f"CPU: {target.cpu}, with vectors of {target.vector_bytes} bytes"]
    for entry in emitter.emit_module(module, target).entries:
        if entry.cube_dim:
            lines.append(
                f"kernel {entry.name}: cube dim {entry.cube_dim}, "
                f"{entry.scratch_bytes} bytes of scratch for each thread"
            )
        else:
            lines.append(f"function {entry.name}:")
        lines += [f"  {name}: {_describe(type)}" for name, type in entry.parameters]
    return "\n".join([*lines, *map(str, remarks)]) + "\n"


def _describe(type: DType | ArraySpec) -> str:
    if isinstance(type, DType):
        return type.name
    shape = ", ".join("?" if extent is None else str(extent) for extent in type.shape)
    item = f"{type.dtype}x{type.item_width}" if type.item_width else type.dtype
    return f"{item}[{shape}], {type.layout}, {'written' if type.space == 'output' else 'only read'}"


class Uncompiled(ABC):
    """A module that is kept as IR, in place of a `Program`. Each call goes through `run`."""

    def __init__(self, module: ModuleOp, settings: Settings) -> None:
        pipeline.make_interpretable(module, pipeline.Options(cpu=settings.cpu))
        self.module, self.settings = module, settings
        self.entries = {entry.name: entry for entry in _entries(module)}

    @abstractmethod
    def run(self, entry: Entry, arguments: Sequence[Any], grid: Grid) -> Any: ...


def keep_as_ir(module: ModuleOp, settings: Settings) -> Uncompiled:
    """The module, ready to be interpreted or sanitized."""
    if settings.interpret:
        return Interpreted(module, settings)
    from cubelet.runtime.sanitizer import Sanitized

    return Sanitized(module, settings)


class Interpreted(Uncompiled):
    """A module that the reference interpreter runs."""

    def run(self, entry: Entry, arguments: Sequence[Any], grid: Grid) -> Any:
        from cubelet.interpreter import interpret

        interpreter = interpret(self.module, self.settings.cpu)
        if entry.cube_dim:
            return interpreter.launch(entry.name, grid.count, arguments, grid.shared_bytes)
        results = interpreter.call(entry.name, arguments)
        return results[0] if len(results) == 1 else results or None


def _entries(module: ModuleOp) -> Iterator[Entry]:
    for op in module.ops:
        name, signature = op.get_attr_or_prop("sym_name"), op.get_attr_or_prop("function_type")
        if not (isinstance(name, StringAttr) and op.regions and op.regions[0].blocks):
            continue
        values = op.regions[0].blocks[0].args
        types = [type for value in values if (type := _plain_type(value.type))]
        if isinstance(op, EntryOp):
            parameters = tuple(map(Parameter, op.parameter_names, types))
            yield Entry(name.data, "", parameters, cube_dim=op.cube_dim)
        elif op.name == "ssa.func":
            yield Entry(name.data, "", cast(Any, op).host_parameters)
        elif isinstance(signature, FunctionType) and len(types) == len(values) and _is_public(op):
            names = [value.name_hint or f"arg{value.index}" for value in values]
            yield Entry(name.data, "", tuple(map(Parameter, names, types)))


def _is_public(op: Operation) -> bool:
    return op.get_attr_or_prop("sym_visibility") in (None, StringAttr("public"))


def _plain_type(type: Attribute) -> DType | ArraySpec | None:
    if isinstance(type, ArrayType):
        return type.data
    item = find_item(type)
    return item.dtype if item and item.width is None else None
