"""LLVM itself: text to machine code, and machine code into this process. It imports no xDSL."""

# llvmlite has no annotations, and this is the one module that deals with it.
# pyright: reportAttributeAccessIssue=false, reportOptionalMemberAccess=false

import itertools
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from llvmlite import binding

from cubelet.core.errors import CompileError
from cubelet.core.target import Target, host_target

_UNROLL_HINT = "llvm.loop.unroll.count"

LOCK = binding.ffi.lib._lock._lock
"""What llvmlite holds during each of its calls, such as the one that unloads a library."""

_LIBRARIES_PER_JIT = 64
_library_numbers = itertools.count()


def compile_object(text: str, target: Target, *, thorough: bool = False) -> bytes:
    """Optimise LLVM IR, and return it as an object file that holds no addresses.

    `thorough` runs all of LLVM's O2, for code that has not been through our own passes.
    """
    with _optimized(text, target, thorough) as module:
        return _machine(target).emit_object(module)


def compile_assembly(text: str, target: Target) -> str:
    """The assembly of what `compile_object` gives."""
    with _optimized(text, target) as module:
        return _machine(target).emit_assembly(module)


def optimized_text(text: str, target: Target) -> str:
    """LLVM IR as it enters the code generator."""
    with _optimized(text, target) as module:
        return str(module)


class Library:
    """Code in this process, which is unloaded when the last reference to this object goes."""

    def __init__(self, tracker: binding.ResourceTracker) -> None:
        self._tracker = tracker

    def __getitem__(self, name: str) -> int:
        """The address of an exported symbol."""
        return self._tracker[name]


def link(code: bytes, exports: Iterable[str], imports: Mapping[str, int] | None = None) -> Library:
    """Load an object file. It may use `imports`, given by address, and the process's symbols."""
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    try:
        generation, number = divmod(next(_library_numbers), _LIBRARIES_PER_JIT)
        return Library(builder.link(_jit(generation), f"cubelet.{number}"))
    except RuntimeError as error:
        raise CompileError(f"compiled code cannot be loaded: {error}") from None


@lru_cache(maxsize=1)
def _jit(generation: int) -> binding.LLJIT:
    """A JIT keeps 9 KB of each library that it unloads, but ends with the last of its own."""
    # JITLink keeps a sixth of the memory that the default linker does for each small library.
    return binding.create_lljit_compiler(_create_machine(host_target()), use_jit_link=True)


def _create_machine(target: Target) -> binding.TargetMachine:
    if target.is_emulated:
        target = host_target()
    if target.architecture == host_target().architecture:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        triple = binding.get_process_triple()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        triple = f"{target.architecture}-unknown-linux-gnu"
    # A virtual machine may lack features that its CPU's name implies, so absent ones are named too.
    features = binding.get_host_cpu_features().flatten() if target.is_host else ""
    if target.architecture == "aarch64" and not target.is_host:
        features = "+neon"
    return binding.Target.from_triple(triple).create_target_machine(
        target.cpu, features, opt=2, reloc="pic", codemodel="small"
    )


_machine = cache(_create_machine)


def _optimized(text: str, target: Target, thorough: bool = False) -> binding.ModuleRef:
    machine = _machine(target)
    # The layout must be known while parsing, which gives default alignments from it.
    header = f'target triple = "{machine.triple}" target datalayout = "{machine.target_data}" '
    try:
        module = binding.parse_assembly(header + text, binding.create_context())
        module.verify()  # The optimiser may hang or abort on anything that fails here.
    except RuntimeError as error:
        raise CompileError(f"LLVM rejects the generated code: {str(error).strip()}") from None
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    # Neither a builder nor a pass manager can be used twice.
    builder = binding.create_pass_builder(machine, options)
    passes = builder.getModulePassManager() if thorough else _tidying(_UNROLL_HINT in text)
    passes.run(module, builder)
    binding.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)  # llvmlite would leak it.
    passes.detach()
    return module


def _tidying(unrolls: bool) -> binding.ModulePassManager:
    """Our own passes have optimised the code. On it, O2 takes five times as long for no gain."""
    passes = binding.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    if unrolls:
        passes.add_loop_unroll_pass()
        passes.add_sroa_pass()
    passes.add_aggressive_instcombine_pass()  # It narrows arithmetic that ends in a truncation.
    passes.add_instruction_combine_pass()
    passes.add_aggressive_dce_pass()
    passes.add_simplify_cfg_pass()
    return passes
