"""The parts of numba.cuda that we lack. They can be imported, and say so when they are used."""

from typing import Any, NoReturn

from cubelet.core.errors import CompileError, Error
from cubelet.frontends.kernel.language import kernel_only
from cubelet.frontends.kernel.registry import implements


@kernel_only
def refuse(message: str, remedy: str | None = None) -> Any:
    """Stop compiling, with an error at the user's line."""


@implements(refuse)
def _refuse(emitter: Any, message: str, remedy: str | None = None) -> NoReturn:
    raise emitter.error(message, remedy)


class Absent:
    def __init__(self, name: str, remedy: str) -> None:
        self._complaint = f"cubelet.cuda does not have {name}", remedy
        implements(self)(lambda emitter, *args, **kwargs: _refuse(emitter, *self._complaint))

    def error(self) -> Error:
        message, remedy = self._complaint
        return CompileError(message, None, remedy)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.error()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else self.error()


_REMEDIES = {
    "cg": "Blocks do not run at the same time. End the kernel there, and launch a second one.",
    "compile compile_all compile_ptx compile_for_current_device compile_ptx_for_current_device": (
        "Kernels are compiled for the CPU: see kernel[grid, block].ir(*args, stage='asm')."
    ),
    "declare_device CUSource PTXSource Cubin Fatbin Archive Object LTOIR": (
        "Write the function in Python, with @cuda.jit(device=True)."
    ),
    "from_cuda_array_interface open_ipc_array external_stream IpcHandle MemoryPointer "
    "set_memory_manager BaseCUDAMemoryManager HostOnlyCUDAMemoryManager cudadrv driver runtime "
    "nvvm": "There is no GPU or driver: arrays live in ordinary memory.",
    "shfl_sync_intrinsic vote_sync_intrinsic": "Use shfl_sync, ballot_sync and their kin.",
    "bf16": "Use arrays of ml_dtypes.bfloat16, with Python's operators.",
    "extending launchconfig": "To add a function, see cubelet.frontends.kernel.registry.",
}
ABSENT = {
    name: Absent(name, remedy) for names, remedy in _REMEDIES.items() for name in names.split()
}
