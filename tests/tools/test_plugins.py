"""Plug-ins that are broken or incomplete, LLVM rules, and xDSL's own tool."""

import os
import subprocess
import sys
from importlib.metadata import entry_points

import pytest
from xdsl.universe import XDSL_UNIVERSE

from cubelet.lowering.pipeline import all_steps
from cubelet.tools.universe import UNIVERSE

ARRAY = "!variable.array<?xi16, output>"
KERNEL = f"""kernel.func @k(%y: {ARRAY}) cube_dim [4] {{
  %i = variable.absolute_pos
  %v = variable.read %y[%i] : {ARRAY} -> i16
  %r = "sample.OP"(%v) : (i16) -> i16
  variable.write %y[%i], %r : {ARRAY}, i16
  kernel.return
}}"""
HOST = (
    'func.func @f(%v: i16) -> i16 {\n\n\n  %r = "sample.OP"(%v) : (i16) -> i16\n return %r : i16}'
)
TENSORS = """!t = !ssa.tensor<f32[4]>\nssa.func @f(%v: !t) {\n
  %r = "sample.OP"(%v) : (!t) -> !t\n  "ssa.return"(%r) : (!t) -> ()\n}"""


def test_an_op_with_an_llvm_rule_is_vectorized(tool, install):
    install()
    text = KERNEL.replace("OP", "swap_bytes")
    assert (
        tool("cubelet-run", "-", "[1,2,256,-2]", input=text).stdout == "y = [256, 512, 1, -257]\n"
    )
    assert "call <4 x i16> @llvm.bswap" in tool("cubelet-opt", "-t", "llvm", input=text).stdout
    host = HOST.replace("OP", "swap_bytes")
    assert tool("cubelet-run", "-", "1", input=host).stdout == "result = 256\n"


def test_a_check_that_could_not_be_made_is_no_success(tool, install):
    install()
    text = KERNEL.replace("OP", "swap_bytes")
    done = tool("cubelet-opt", "-p", "lower-to-simd", "--check-each-pass", input=text)
    assert done.returncode == 1 and done.stderr.count("warning") == 1
    assert "no pass could be checked: the interpreter has no rule for sample" in done.stderr


@pytest.mark.parametrize("text", [KERNEL, HOST, TENSORS], ids=["kernel", "host", "tensors"])
def test_an_op_that_nothing_lowers_is_named_with_its_line(tool, install, text):
    install()
    done = tool("cubelet-opt", "-t", "llvm", input=text.replace("OP", "no_rule"))
    assert done.returncode == 1 and done.stderr.startswith("<stdin>:4:3: error: ")
    assert "sample.no_rule" in done.stderr.splitlines()[0]


def test_broken_plugins_are_named_and_the_others_load(tool, install):
    install("absent", {"xdsl.universe": "no_such_module:X", "cubelet.plugins": "sample:UNIVERSE"})
    install("clashing", {"xdsl.universe": "sample:CLASHING"})
    install()
    done = tool("cubelet-opt", "-p", "cse", "-t", "llvm", input=KERNEL.replace("OP", "swap_bytes"))
    assert done.returncode == 0 and "llvm.bswap" in done.stdout
    assert sorted(done.stderr.splitlines()) == [
        "warning: 'cse' of the plug-in 'clashing' is left out: the name is taken",
        "warning: the plug-in 'absent' is broken: "
        "ModuleNotFoundError: No module named 'no_such_module'",
        "warning: the plug-in 'absent' is broken: TypeError: sample:UNIVERSE is not a Plugin",
    ]
    done = tool("cubelet-opt", "-p", "sample-absent", input="")
    assert "error: the plug-in 'clashing' is broken: ZeroDivisionError" in done.stderr


def test_a_missing_part_fails_only_the_ir_that_needs_it(tool, install):
    install(
        "partial", {"xdsl.universe": "sample:UNIVERSE", "cubelet.plugins": "sample:MISSING_PASS"}
    )
    assert tool("cubelet-opt", "-t", "llvm", input="").returncode == 0
    done = tool("cubelet-opt", "-t", "llvm", input=KERNEL.replace("OP", "swap_bytes"))
    assert done.stderr.startswith("error: the plug-in 'partial' is broken: AttributeError")


def test_our_names_are_free_in_xdsl():
    assert not UNIVERSE.all_passes.keys() & XDSL_UNIVERSE.all_passes.keys()
    assert not UNIVERSE.all_dialects.keys() & XDSL_UNIVERSE.all_dialects.keys()
    assert [step.load().name for step in all_steps()] == list(UNIVERSE.all_passes)


def test_stock_xdsl_opt_knows_our_dialects_and_passes(install):
    if "cubelet" not in entry_points(group="xdsl.universe").names:  # A bare checkout.
        install("cubelet", {"xdsl.universe": "cubelet.tools.universe:UNIVERSE"})
    tool = os.path.join(os.path.dirname(sys.executable), "xdsl-opt")
    text = KERNEL.replace('"sample.OP"(%v) : (i16) -> i16', "kernel.unary neg %v : i16")
    command = [tool, "-p", "canonicalize,cse,kernel-to-variable"]
    output = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True).stdout
    assert "variable.global_output_array" in output and "kernel.unary neg" in output
