"""What only the interpreter does: it runs every stage, and catches what would be undefined."""

import numpy as np
import pytest

import cubelet as cb
from cubelet.dialects.context import parse
from cubelet.interpreter import interpret
from cubelet.lowering import pipeline

ARRAY = "!variable.array<?xi32, output>"
BLOCK = "!variable.array<?xui8, output>"
HOST = f"""
kernel.func @add(%y: {ARRAY}, %k: i32) cube_dim [3] {{
  %i = variable.absolute_pos
  %old = variable.read %y[%i] : {ARRAY} -> i32
  %own = kernel.unary cast %i : i64 to i32
  %sum = kernel.binary add %own, %k : i32
  variable.write %y[%i], %sum : {ARRAY}, i32
  kernel.return
}}
func.func private @triangle(%n: i32) -> i32 {{
  %zero = variable.constant_scalar 0 : i32
  %one = variable.constant_scalar 1 : i32
  %done = kernel.binary eq %n, %zero : i32
  cf.cond_br %done, ^end(%zero : i32), ^more
^more:
  %less = kernel.binary sub %n, %one : i32
  %rest = func.call @triangle(%less) : (i32) -> i32
  %sum = kernel.binary add %rest, %n : i32
  cf.br ^end(%sum : i32)
^end(%result: i32):
  func.return %result : i32
}}
func.func @main(%n: i32) -> ({ARRAY}, i32) {{
  %one = variable.constant_scalar 1 : i64
  %two = variable.constant_scalar 2 : i64
  %six = variable.constant_scalar 6 : i64
  %offset = variable.constant_scalar 8 : i64
  %size = variable.constant_scalar 32 : i64
  %block = kernel.allocate %size : {BLOCK}
  %y = variable.view %block[%offset] shape(%six) strides(%one) : {BLOCK} -> {ARRAY}
  %k = func.call @triangle(%n) : (i32) -> i32
  kernel.launch @add[%two, %one, %one] (%y, %k : {ARRAY}, i32)
  // release
  func.return %y, %k : {ARRAY}, i32
}}
"""


def test_a_host_function_runs_after_every_pass():
    def check(_, module):
        y, k = interpret(module).call("main", [4])
        assert (y.tolist(), k) == (list(range(10, 16)), 10)

    check(None, module := parse(HOST))
    pipeline.lower(module, after_each=check)


def test_recursion_has_the_limit_of_compiled_code(load):
    main = load(HOST)
    assert main(900)[1] == 900 * 901 // 2
    with pytest.raises(cb.KernelError, match="recursion is more than 1000 calls deep"):
        main(-1)


def test_released_memory_cannot_be_used():
    misuse = f"kernel.release %block : {BLOCK}\n%v = variable.read %y[%one] : {ARRAY} -> i32"
    with pytest.raises(cb.KernelError, match="has been released"):
        interpret(parse(HOST.replace("// release", misuse))).call("main", [1])


def test_a_flat_access_outside_its_array_touches_nothing():
    module = parse(f"""
      kernel.func @fill(%y: {ARRAY}, %v: i32) cube_dim [4] {{
        %t = variable.unit_pos
        variable.write %y[%t] flat, %v : {ARRAY}, i32
        kernel.return
      }}""")
    memory = np.zeros(4, np.int32)
    with pytest.raises(IndexError, match=r"outside its array, in cube .*, unit \(3, 0, 0\)"):
        interpret(module).launch("fill", (1, 1, 1), [memory[:3], 1])
    assert memory[3] == 0


def test_code_outside_the_pieces_acts_once_for_each_cube(load, capsys):
    kernel = load(f"""
      kernel.func @tickets(%next: {ARRAY}, %y: {ARRAY}) cube_dim [4] {{
        %zero = variable.constant_scalar 0 : i64
        %one = variable.constant_scalar 1 : i32
        %ticket = variable.atomic add %next[%zero] flat (%one : i32) : {ARRAY} -> i32
        kernel.print "once\\n"
        kernel.units [1, 0, 0] to [3, 1, 1] {{
          %t = variable.unit_pos_x
          variable.write %y[%t] flat, %ticket : {ARRAY}, i32
        }}
        kernel.return
      }}""")
    counter, y = np.int32([7]), np.zeros(4, np.int32)
    kernel[1](counter, y)
    assert (counter[0], y.tolist(), capsys.readouterr().out) == (8, [0, 7, 7, 0], "once\n")


def test_it_follows_the_fused_multiply_add_of_its_target():
    def square_error(x):
        x[0] = x[0] * x[0] - x[1]

    for cpu, expected in [("x86-64-v2", 0), ("x86-64-v3", 2.0**-24)]:
        x = np.float32([1 + 2.0**-12, 1 + 2.0**-11])
        cb.kernel(square_error, interpret=True, cpu=cpu)[1, 1](x)
        assert x[0] == expected


def test_an_op_without_a_rule_is_named():
    module = parse('func.func @main() {\n"test.op"() : () -> ()\nfunc.return\n}')
    with pytest.raises(cb.CompileError, match=r":2:1: the interpreter has no rule for test\.op"):
        interpret(module).call("main", [])
