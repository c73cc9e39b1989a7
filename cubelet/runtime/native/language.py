"""The vocabulary of native functions.

Every value is one 64-bit word: a signed integer, a truth value, or a pointer to a `Record` or to
`Words`. A function annotates its parameters and result, and a variable has the type of its first
assignment. The statements are assignment, `if`, `while`, `for ... in range(stop)`, `break`,
`continue` and `return`. `//` truncates, and `stop` is read anew in each iteration. A module's
integers are constants, and its instances of records are global variables that start as zeros.
"""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

WORD = 8
CACHE_LINE = 64


class Narrow(NamedTuple):
    """Marks a signed field or a C result of fewer than 8 bytes."""

    size: int


class Inline(NamedTuple):
    """Marks a field that holds so many bytes itself. Reading it gives their address."""

    size: int


Int8 = Annotated[int, Narrow(1)]
Int32 = Annotated[int, Narrow(4)]

IMPORTS: dict[str, Callable[[], int]] = {}
"""How to find the address of each symbol that native functions take from the process."""


class Symbol(int):
    """An address, which stays out of the object file and is filled in when that is loaded."""

    name: str

    def __new__(cls, name: str, address: int) -> Self:
        symbol = super().__new__(cls, address)
        symbol.name = name
        IMPORTS[name] = lambda: address
        return symbol


def external(function: Function) -> Function:
    """Declare the C function of the same name."""
    name = function.__name__
    IMPORTS[name] = lambda: ctypes.c_size_t.from_buffer(ctypes.pythonapi[name]).value
    return function


def llvm(*lines: str) -> Callable[[Function], Function]:
    """Give a function's body in LLVM IR. It defines %result; %p points where parameter 0 does."""

    def attach(function: Function) -> Function:
        function.__dict__["llvm_body"] = lines
        return function

    return attach


class Pointer:
    """An address, false if it is null. `Type.at(address)` and `.address` convert, at no cost."""

    address: int

    @classmethod
    def at(cls, address: int) -> Self: ...


class Words(Pointer):
    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...


class Record(Pointer):
    """A C structure of the annotated fields. `record[i]` is the ith of several side by side."""

    ALIGNMENT: ClassVar[int] = WORD

    def __getitem__(self, index: int) -> Self: ...


class _Atomic(Pointer):
    """A word that threads share. All accesses are in one order; updates return the old value."""

    @llvm("%result = load atomic i64, ptr %p seq_cst, align 8")
    def load(self) -> int: ...

    @llvm("store atomic i64 %value, ptr %p release, align 8", "%result = add i64 0, 0")
    def publish(self, value: int) -> None:
        """Store, after all earlier accesses. Later ones need not wait for it."""

    @llvm("%result = atomicrmw xchg ptr %p, i64 %value seq_cst")
    def exchange(self, value: int) -> int: ...

    @llvm("%result = atomicrmw add ptr %p, i64 %value seq_cst")
    def add(self, value: int) -> int: ...

    @llvm("%result = atomicrmw min ptr %p, i64 %value seq_cst")
    def lower_to(self, value: int) -> int: ...


Atomic = Annotated[_Atomic, Inline(WORD)]


def size_of(record: type[Record]) -> int: ...


def address_of(function: Callable[..., Any]) -> int: ...


def on_stack(count: int) -> Words:
    """Undefined words, which last until the function returns."""
    ...


@llvm("%status = call i32 %p(i64 %a, i64 %b, i64 %c)", "%result = sext i32 %status to i64")
def call3(function: int, a: int, b: int, c: int) -> int: ...


@llvm(
    "%status = call i32 %p(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e)",
    "%result = sext i32 %status to i64",
)
def call5(function: int, a: int, b: int, c: int, d: int, e: int) -> int: ...


@llvm(
    "%wide = bitcast i64 %bits to double",
    "%narrow = fptrunc double %wide to float",
    "%word = bitcast float %narrow to i32",
    "%result = zext i32 %word to i64",
)
def f64_to_f32(bits: int) -> int: ...
