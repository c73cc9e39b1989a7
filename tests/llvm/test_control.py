"""The loop over cubes, faults, host functions, and what cannot be compiled."""

import numpy as np
import pytest
from llvm.native import Native, array, lowered
from xdsl import irdl
from xdsl.dialects.builtin import i64

from cubelet.core import abi
from cubelet.core.dtypes import BOOL, F32, I64
from cubelet.core.errors import CompileError
from cubelet.core.target import host_target
from cubelet.lowering.llvm import emitter, machine, rules
from cubelet.lowering.llvm.writer import integer

INTS = array(np.int64)
BLOCK = "!variable.array<?xui8, output>"
NUMBERS = " ".join(f"%c{n} = simd.constant {n} : i64" for n in (0, 1, 2, 8, 10))

POSITIONS = f"""
simd.func @positions(%y: {INTS}) cube_dim [1] {{
  {NUMBERS}
  %c = variable.cube_pos
  %x = variable.cube_pos_x
  %row = variable.cube_pos_y
  %z = variable.cube_pos_z
  %count = variable.cube_count
  %v = simd.concat %x, %row, %z, %count : i64, i64, i64, i64 -> vector<4xi64>
  %at = simd.compute shl %c, %c2 : i64
  simd.store %y[%at], %v : {INTS}, vector<4xi64>
  simd.return
}}"""


@pytest.mark.parametrize("count", [(3, 4, 2), (1, 1, 24), (24, 1, 1), (1, 6, 4)])
def test_a_range_of_cubes(count):
    y = np.full((24, 4), -1)
    Native(POSITIONS).launch("positions", y.reshape(-1), count=count, cubes=range(5, 23))
    expected = np.full((24, 4), -1)
    expected[5:23] = [[*np.unravel_index(c, count, order="F"), 24] for c in range(5, 23)]
    np.testing.assert_array_equal(y, expected)


def test_a_fault_stops_the_range_and_describes_itself():
    native = Native(f"""simd.func @k(%y: {INTS}, %f: f32) cube_dim [4, 2] {{
      {NUMBERS}
      %c = variable.cube_pos_x
      %bad = simd.compute ge %c, %c2 : i64
      simd.print "{{}} {{}}" (%c, %bad : i64, i1)
      scf.if %bad {{
        simd.fail index in %c1 "{{}} {{}}" (%c10, %f : i64, f32) loc("user.py":7:3)
      }}
      simd.store %y[%c], %c1 : {INTS}, i64
      simd.return
    }}""")
    y = np.zeros(4, np.int64)
    assert native.launch("k", y, np.float32(2.5), count=(4, 1, 1)) == abi.Status.FAULT
    assert y.tolist() == [1, 1, 0, 0]
    assert native.printed == [[0, False], [1, False], [2, True]]
    _, site, cube, unit, first = native.thread[:5]
    assert (cube, unit, first, native.thread[5:].view(np.float32)[0]) == (2, 1, 10, 2.5)
    assert native.sites[site] == ("index", "{} {}", (), (I64, F32), ("user.py", 7, 3), (4, 2, 1))
    assert native.sites[0].dtypes == (I64, BOOL)


def test_shared_arrays_sized_at_launch_overlap_each_other_only():
    words, data = "!variable.array<?xi64, shared>", "!variable.array<?xui8, shared>"
    fixed = "!variable.array<1xi64, shared>"
    native = Native(f"""simd.func @k(%y: {INTS}) cube_dim [1] {{
      {NUMBERS}
      %words = variable.shared_memory : {words}
      %fixed = variable.shared_memory : {fixed}
      %bytes = variable.shared_memory : {data}
      %byte = simd.constant 1 : ui8
      simd.store %fixed[%c0], %c10 : {fixed}, i64
      simd.store %words[%c0], %c2 : {words}, i64
      simd.store %bytes[%c1], %byte : {data}, ui8
      %a = simd.load %words[%c0] : {words} -> i64
      %b = simd.load %fixed[%c0] : {fixed} -> i64
      %n = variable.shape %words, 0 : {words}
      %v = simd.concat %a, %b, %n : i64, i64, i64 -> vector<3xi64>
      simd.store %y[%c0], %v : {INTS}, vector<3xi64>
      simd.return
    }}""")
    y = np.zeros(3, np.int64)
    native.launch("k", y, shared_bytes=44)
    assert y.tolist() == [258, 10, 5]
    assert native.entries["k"].scratch_bytes % abi.ALIGNMENT == 0


def test_global_arrays_may_overlap():
    source = array(np.int64, "input")
    native = Native(f"""simd.func @k(%x: {source}, %y: {INTS}) cube_dim [1] {{
      {NUMBERS}
      %before = simd.load %x[%c0] : {source} -> i64
      simd.store %y[%c0], %c8 : {INTS}, i64
      %after = simd.load %x[%c0] : {source} -> i64
      %sum = simd.compute add %before, %after : i64
      simd.store %y[%c1], %sum : {INTS}, i64
      simd.return
    }}""")
    y = np.ones(2, np.int64)
    native.launch("k", y, y)
    assert y.tolist() == [8, 9]


def test_a_host_function_allocates_launches_and_passes_arrays_along():
    rows = "!variable.array<?x4xi64, output>"
    native = Native(f"""{POSITIONS}
    func.func private @as_rows(%flat: {INTS}, %n: i64) -> {rows} {{
      {NUMBERS}
      %c4 = simd.constant 4 : i64
      %rows = variable.view %flat[%c0] shape(%n, %c4) strides(%c4, %c1) : {INTS} -> {rows}
      func.return %rows : {rows}
    }}
    func.func @main(%n: i64, %keep: i1, %other: {rows}) -> ({rows}, i1) {{
      {NUMBERS}
      %c32 = simd.constant 32 : i64
      %bytes = simd.compute mul %n, %c32 : i64
      %size = simd.compute shl %n, %c2 : i64
      %block = kernel.allocate %bytes : {BLOCK}
      %flat = variable.view %block[%c0] shape(%size) strides(%c1) : {BLOCK} -> {INTS}
      cf.br ^launch
    ^end(%result: {rows}):
      func.return %result, %keep : {rows}, i1
    ^choose:
      cf.cond_br %keep, ^end(%rows : {rows}), ^drop
    ^launch:
      kernel.launch @positions[%c1, %n, %c1] (%flat : {INTS})
      %rows = func.call @as_rows(%flat, %n) : ({INTS}, i64) -> {rows}
      cf.br ^choose
    ^drop:
      kernel.release %flat : {INTS}
      cf.br ^end(%other : {rows})
    }}""")
    assert list(native.entries) == ["positions", "main"]
    other = np.zeros((7, 4), np.int64)

    status, results = native.call("main", 2, False, other)
    assert (status, native.blocks) == (abi.Status.OK, {})
    assert results[:6].tolist() == [other.ctypes.data, 7, 4, 4, 1, 0]

    status, results = native.call("main", 2, True, other)
    assert results[1:6].tolist() == [2, 4, 4, 1, 1]
    assert native.blocks[results[0]].view(np.int64).tolist() == [0, 0, 0, 2, 0, 1, 0, 2]

    assert native.call("main", -1, True, other)[0] == abi.Status.NO_MEMORY


def test_recursion_has_a_limit():
    def counting(name, callee):
        return f"""func.func {name}(%n: i64) -> i64 {{
          {NUMBERS}
          %done = simd.compute eq %n, %c0 : i64
          %r = scf.if %done -> (i64) {{
            scf.yield %c0 : i64
          }} else {{
            %less = simd.compute sub %n, %c1 : i64
            %rest = func.call {callee}(%less) : (i64) -> i64
            %sum = simd.compute add %rest, %n : i64
            scf.yield %sum : i64
          }}
          func.return %r : i64
        }}"""

    native = Native(
        counting("@f", "@g") + counting("private @g", "@h") + counting("private @h", "@g")
    )
    assert native.call("f", 10**9)[0] == abi.Status.FAULT
    assert "1000 calls deep" in native.sites[native.thread[abi.Thread.SITE]].template
    status, results = native.call("f", 900)
    assert (status, results[0], native.thread[abi.Thread.DEPTH]) == (0, sum(range(901)), 0)


def loop(test, step="%c1", attributes="", name="k"):
    return f"""simd.func @{name}(%y: {INTS}, %n: i64) cube_dim [1] {{
      {NUMBERS}
      %i, %total = scf.while (%a = %c0, %b = %c0) : (i64, i64) -> (i64, i64) {{
        %more = simd.compute {test} : i64
        scf.condition(%more) %a, %b : i64, i64
      }} do {{
      ^body(%k: i64, %s: i64):
        %next = simd.compute add %k, {step} : i64
        %mixed = simd.compute mul %s, %c10 : i64
        %sum = simd.compute add %mixed, %k : i64
        scf.yield %next, %sum : i64, i64
      }} {attributes}
      simd.store %y[%c0], %total : {INTS}, i64
      simd.return
    }}"""


@pytest.mark.parametrize(("test", "step"), [("lt %a, %n", "%c0"), ("ne %a, %n", "%c2")])
def test_an_endless_loop_can_be_stopped(test, step):
    native = Native(loop(test, step))
    native.polls_left = 3
    assert native.launch("k", np.zeros(1, np.int64), 1) == abi.Status.STOPPED


def test_an_endless_cycle_of_blocks_can_be_stopped():
    native = Native("func.func @f() { cf.br ^again\n^again: cf.br ^again }")
    native.polls_left = 3
    assert native.call("f")[0] == abi.Status.STOPPED


@pytest.mark.parametrize("test", ["lt %a, %n", "gt %n, %a"])
def test_a_counted_loop_does_not_poll_and_can_be_unrolled(test):
    native, y = Native(loop(test, attributes="attributes {unroll = 4}")), np.zeros(1, np.int64)
    native.polls_left = 1
    native.launch("k", y, 7)
    assert y[0] == 123456
    assert native.launch("k", y, 3 * abi.POLL_INTERVAL) == abi.Status.OK


def test_only_a_marked_loop_is_unrolled():
    text = loop("lt %a, %n", attributes="attributes {unroll = 4}") + loop("lt %a, %n", name="plain")
    emitted = emitter.emit_module(lowered(text, "host"), host_target()).text
    first, second = machine.optimized_text(emitted, host_target()).split("@run.kernel.plain(")
    assert first.count(" mul ") >= 4
    assert second.count(" mul ") == 1


def test_names_stay_text():
    names = ["a'b\\22", "llvm.trap", "é\\00\\0A}", "é\\00\\0A)", "cubelet_poll"]
    text = "".join(
        f"""simd.func @"{name}"(%y: {INTS}) cube_dim [1] {{
          %n = simd.constant {number} : i64
          simd.store %y[%n], %n : {INTS}, i64
          simd.return
        }}"""
        for number, name in enumerate(names)
    )
    native, y = Native(text), np.zeros(len(names), np.int64)
    for name in native.entries:
        native.launch(name, y)
    assert y.tolist() == list(range(len(names)))


@irdl.irdl_op_definition
class AnswerOp(irdl.IRDLOperation):
    name = "plugin.answer"
    result = irdl.result_def(i64)


def test_a_plug_in_adds_a_rule(monkeypatch):
    module = lowered("func.func @f(%n: i64) -> i64 { func.return %n : i64 }", "host")
    block, answer = module.body.block.first_op.body.block, AnswerOp.create(result_types=[i64])
    block.insert_op_before(answer, block.last_op)
    block.args[0].replace_all_uses_with(answer.result)
    with pytest.raises(CompileError, match=r"test.mlir:1:1: plugin.answer cannot be turned"):
        emitter.emit_module(module, host_target())

    monkeypatch.setitem(rules.RULES, AnswerOp, None)
    rules.rule(AnswerOp)(lambda fn, op: fn.define(op.result, integer(42)))
    text = emitter.emit_module(module, host_target()).text
    assert "i64 42" in machine.optimized_text(text, host_target())


def test_llvm_errors_are_ours():
    with pytest.raises(CompileError, match="LLVM rejects"):
        machine.compile_object("define i32 @f() { ret i32 %missing }", host_target())
    with pytest.raises(CompileError, match="cannot be loaded"):
        machine.link(b"not an object file", ["f"])


def test_an_unresolved_symbol_is_an_error():
    text = "declare void @nowhere()\ndefine void @f() {\n call void @nowhere()\n ret void\n}"
    with pytest.raises(CompileError, match="cannot be loaded"):
        machine.link(machine.compile_object(text, host_target()), ["f"])


def test_nested_helpers_do_not_grow_exponentially():
    text = """func.func private @f0(%x: i64) -> i64 {
      %square = simd.compute mul %x, %x : i64
      %y = simd.compute xor %square, %x : i64
      func.return %y : i64
    }"""
    for level in range(1, 15):
        text += f"""func.func {"private" * (level < 14)} @f{level}(%x: i64) -> i64 {{
          %y = func.call @f{level - 1}(%x) : (i64) -> i64
          %z = func.call @f{level - 1}(%y) : (i64) -> i64
          func.return %z : i64
        }}"""
    emitted = emitter.emit_module(lowered(text, "host"), host_target()).text
    assert machine.optimized_text(emitted, host_target()).count(" mul ") < 2000


@pytest.mark.parametrize("width", [8, 32])
def test_vectors_survive_a_poll(width):
    V = f"vector<{width}xi64>"
    native = Native(f"""simd.func @k(%y: {INTS}, %n: i64) cube_dim [1] {{
      {NUMBERS}
      %start = simd.load %y[%c0] : {INTS} -> {V}
      %i, %end = scf.while (%a = %c0, %v = %start) : (i64, {V}) -> (i64, {V}) {{
        %more = simd.compute ne %a, %n : i64
        scf.condition(%more) %a, %v : i64, {V}
      }} do {{
      ^body(%k: i64, %w: {V}):
        %next = simd.compute add %k, %c1 : i64
        %sum = simd.compute add %w, %start : {V}
        scf.yield %next, %sum : i64, {V}
      }}
      simd.store %y[%c0], %end : {INTS}, {V}
      simd.return
    }}""")
    y, native.polls_left = np.arange(width), 10
    native.launch("k", y, 2 * abi.POLL_INTERVAL)
    assert native.polls_left == 8
    np.testing.assert_array_equal(y, np.arange(width) * (2 * abi.POLL_INTERVAL + 1))
