"""The pass, and the function of a step: its parameters, and the writing back of its state."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from cubelet.core.dims import Dim
from cubelet.core.dtypes import U8
from cubelet.dialects import graph, ssa
from cubelet.dialects.graph import Element
from cubelet.dialects.ssa import TensorSpec
from cubelet.lowering.graph_to_ssa.control import Function, Module
from cubelet.lowering.graph_to_ssa.frame import INDEX, Unusable, Value
from cubelet.lowering.graph_to_ssa.layout import STEP, WORD, Key, Layout
from cubelet.passes.ssa.phis import ArgumentsToPhisPass

MAIN = "main"


def _element_of(key: Key, layout: Layout) -> Element:
    return layout.symbols.variables[key].element if isinstance(key, str) else INDEX


def _declare(module: Module) -> Function:
    layout, symbols = module.layout, module.layout.symbols
    b = ssa.Builder.for_function(MAIN, [], symbols.program.location)
    sizes: dict[str, Dim] = {name: b.new_symbol(name) for name in symbols.input_axes}
    main = Function(b, module, sizes | symbols.sizes, graph.ENTRY)
    parameters: list[ssa.Parameter] = []
    for variable in symbols.inputs:
        shape = tuple(b.new_symbol("n") if n is None else n for n in main.declared_shape(variable))
        spec = TensorSpec(variable.element.dtype, shape)
        parameters.append(ssa.Parameter(variable.name, spec, "dense" if shape else "scalar"))
    listed = layout.memories(is_traced=symbols.program.traced is not None)
    memories = {("state", ""): WORD * len(layout.slots)} | dict.fromkeys(listed, 0)
    for (purpose, name), size in memories.items():
        spec = TensorSpec(U8, (size or b.new_symbol("bytes"),))
        parameters.append(ssa.Parameter(f"{name}.{purpose}".lstrip("."), spec, "memory"))
    values = b.function.add_parameters(parameters)
    for variable, value in zip(symbols.inputs, values, strict=False):
        main.scope.values[variable.name] = Value(value, variable.element)
    main.memories = dict(zip(memories, values[len(symbols.inputs) :], strict=True))
    return main


def _build_step(module: Module) -> ssa.FuncOp:
    main, layout = _declare(module), module.layout
    b, symbols, state = main.b, layout.symbols, main.memories["state", ""]
    places: dict[Key, int] = {}
    for key, slot in layout.slots.items():
        element = _element_of(key, layout)
        places[key] = slot * WORD // element.dtype.size
        main.scope.values[key] = Value(
            main.load(state, places[key], TensorSpec(element.dtype)), element
        )
    loaded = dict(main.scope.values)
    live = layout.analysis.persistent | {variable.name for variable in symbols.outputs}
    main.run_to_end(symbols.blocks[graph.ENTRY].nodes, live)
    results = []
    for variable in symbols.outputs:
        b.location = variable.op.location
        if isinstance(value := main.find(variable.name), Unusable):
            remedy = "An output has one rank. Declare it with that, and `?` for extents that vary."
            raise b.error(f"at the end of a step, '{variable.name}' {value.reason}", remedy)
        results.append(value.tensor)
    b.location = symbols.program.location
    if written := layout.analysis.of_block(graph.ENTRY).writes & layout.caches.keys():
        main.scope.values[STEP] = Value(b.compute("add", main.get(STEP).tensor, 1), INDEX)
    for key, place in places.items():
        if (value := main.get(key)) != loaded[key]:
            main.store(value.tensor, state, place)
    for name in sorted(written):
        main.store(0, main.memories["log", name], 0)
    b.ret(results)
    return b.function


class GraphToSsaPass(ModulePass):
    """Turns a graph into the function `main`, which runs one step, and one for each consumer.

    It takes the inputs and then the memories that hold the state, and gives the volatile variables.
    Variables become values, with phis where paths meet, so that fusion sees across nodes.

    Needs: `graph-check` and `graph-order-nodes`. Ensures: no op of `graph`.
    """

    name = "graph-to-ssa"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (program := graph.find_program(op)) is None:
            return
        main = _build_step(module := Module(Layout(graph.Symbols(program))))
        op.body.block.erase_op(program)
        op.body.block.add_ops([*module.functions, main])
        ArgumentsToPhisPass().apply(ctx, op)
