"""What the functions of one LLVM module share: symbols, constants, metadata and fault sites."""

import re

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from cubelet.core import abi
from cubelet.core.target import Target
from cubelet.dialects import simd
from cubelet.lowering.llvm.call_graph import CallGraph
from cubelet.lowering.llvm.types import quoted


class Program:
    def __init__(self, module: ModuleOp, target: Target) -> None:
        self.target = target
        self.calls = CallGraph(module)
        self.sites: list[abi.Site] = []
        self.definitions: dict[str, str] = {}
        """The text of each function and global, by symbol."""
        self._symbols: dict[str, str] = {}
        self._tables: dict[bytes, str] = {}
        self._nodes: dict[str, str] = {}

    def __str__(self) -> str:
        nodes = "\n".join(f"{name} = {text}" for text, name in self._nodes.items())
        attributes = 'attributes #0 = { nounwind "prefer-vector-width"="512" }'
        return "\n\n".join([*self.definitions.values(), attributes, nodes]) + "\n"

    def symbol(self, op: simd.FuncOp | func.FuncOp) -> str:
        """A name that resembles the op's, but is safe in any object file and assembler."""
        name = op.sym_name.data
        if name not in self._symbols:
            plain = re.sub(r"[^0-9A-Za-z_]", "_", name)[:80]
            self._symbols[name] = plain if plain == name else f"{plain}.{len(self._symbols)}"
        return f"{'kernel' if isinstance(op, simd.FuncOp) else 'func'}.{self._symbols[name]}"

    def entry_symbol(self, op: func.FuncOp) -> str:
        """That of the function which calls `op` with its arguments and results in slots."""
        return f"entry.{self.symbol(op)}"

    def runtime_function(self, name: str) -> str:
        """Declare one of `abi.RUNTIME_FUNCTIONS`."""
        result, parameters = abi.RUNTIME_FUNCTIONS[name].split(" ", 1)
        self.definitions[name] = f"declare {result} @{name}{parameters} nounwind"
        return name

    def table(self, data: bytes) -> str:
        """The address of read-only bytes."""
        if data not in self._tables:
            name = self._tables[data] = f"@table.{len(self._tables)}"
            self.definitions[name] = (
                f"{name} = private unnamed_addr constant [{len(data)} x i8] c{quoted(data)}"
                ", align 64"
            )
        return self._tables[data]

    def node(self, *fields: str) -> str:
        return self._nodes.setdefault(f"!{{{', '.join(fields)}}}", f"!{len(self._nodes)}")

    def loop_hint(self, unroll: int = 1) -> str:
        """The suffix for a loop's branch back to its start."""
        if unroll > 1:
            hint = self.node('!"llvm.loop.unroll.count"', f"i32 {unroll}")
        else:
            hint = self.node('!"llvm.loop.unroll.disable"')
        name = f"!{len(self._nodes)}"
        self._nodes[f"distinct !{{{name}, {hint}}}"] = name
        return f", !llvm.loop {name}"

    def alias_tag(self, *path: str) -> str:
        """The suffix for accesses to some memory. Two may alias only if a path extends the other.

        LLVM calls this type-based alias analysis, but asks only for a tree of names.
        """
        node = self.node('!"memory"')
        for name in path:
            node = self.node(f'!"{name}"', node, "i64 0")
        return f", !tbaa {self.node(node, node, 'i64 0')}"

    def add_site(self, site: abi.Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1
