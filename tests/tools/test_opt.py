"""`cubelet-opt` on bad input, on files as people save them, and on faulty passes."""

import codecs
import random
import subprocess
import sys
from pathlib import Path

import pytest

from cubelet.dialects.context import parse
from cubelet.tools.shrinking import op_count

ARRAY = "!variable.array<?xi32, output>"


def kernel_around(*lines, result="%r"):
    body = "".join(f"  {line}\n" for line in lines)
    return (
        f"kernel.func @k(%y: {ARRAY}) cube_dim [8] {{\n"
        "  %i = variable.absolute_pos\n"
        f"  %v = variable.read %y[%i] : {ARRAY} -> i32\n"
        f"{body}  variable.write %y[%i], {result} : {ARRAY}, i32\n  kernel.return\n}}\n"
    )


SUBTRACTS = kernel_around(
    "%c = variable.constant_scalar 9 : i32", "%r = kernel.binary sub %c, %v : i32"
)


def test_bad_ir_gets_its_place_and_status_1(tool):
    Path("bad.mlir").write_text(kernel_around("%r = kernel.unary exp %v : i32"))
    Path("out.mlir").write_text("earlier")
    done = tool("cubelet-opt", "bad.mlir", "-o", "out.mlir")
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "bad.mlir:4:3: error: 'kernel.unary': 'exp' is not defined on i32",
        "    %r = kernel.unary exp %v : i32",
        "    ^",
    ]
    assert Path("out.mlir").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.mlir"], "cannot read absent.mlir: No such file"),
        (["."], "cannot read .: Is a directory"),
        (["-p", "frob"], "Unrecognized passes: ['frob']"),
        (["-p", "dce{"], "Error parsing pass pipeline"),
        (["-p", "lower-to-simd{size=1}"], '["size"] not found'),
        (["-t", "asm{cpu=z80}"], "unknown CPU 'z80'"),
        (["-t", "dot{view=side}"], "unknown view 'side'"),
        (["--print-ir-after=frob"], "there is no pass 'frob'"),
        (["-o", "absent/out.mlir"], "absent/out.mlir: No such file"),
        (["--run-reproducer"], "does not start with"),
    ],
)
def test_bad_arguments(tool, arguments, message):
    done = tool("cubelet-opt", *arguments, input=SUBTRACTS)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["crlf", "bom", "utf-16"],
)
def test_files_as_people_save_them(tool, save):
    text = '// größe\nkernel.print "é"\n// -----\nkernel.print "é" oops\n'
    results = []
    for data in (text.encode(), save(text)):
        Path("naïve file.txt").write_bytes(data)
        done = tool("cubelet-opt", "naïve file.txt", "--split-input-file", "--print-debuginfo")
        results.append((done.stdout, done.stderr))
    assert results[0] == results[1]
    assert 'kernel.print "é" loc("naïve file.txt":2:1)' in results[0][0]
    assert results[0][1].startswith("naïve file.txt:4:")


def test_other_encodings_are_refused_at_their_place(tool):
    Path("old.mlir").write_bytes("\n// größe".encode("latin-1"))
    assert tool("cubelet-opt", "old.mlir").stderr.startswith("old.mlir:2:6: error: this is not UTF")


def test_deep_nesting_is_refused(tool):
    done = tool("cubelet-opt", input="kernel.scope {\n" * 5000)
    assert done.returncode == 1 and "error: this is nested too deeply" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// expected-error {{gone}}\n", "1:1: error: expected error was not produced: gone"),
        ("kernel.frob\n", "error: unexpected error: Operation kernel.frob"),
        ("// expected-error @+2 {{frob}}\nkernel.frob x\n", "error: unexpected error"),
        ("// expected-error @below frob\n", "error: write this as"),
    ],
)
def test_expected_errors_are_really_checked(tool, text, message):
    done = tool("cubelet-opt", "--verify-diagnostics", input=text)
    assert done.returncode == 1 and message in done.stderr


def test_a_detached_definition_names_the_op_its_line_and_the_pass(tool, install):
    install()
    assert tool("cubelet-opt", "-p", "dce,sample-detach", input=SUBTRACTS).stderr.startswith(
        "<stdin>:6:3: error: invalid IR after pass 'sample-detach': 'variable.write': "
        "operand 2 (%r) has a definition that is no longer in the IR"
    )


def test_a_crash_leaves_a_reproducer(tool, install):
    install()
    passes = "kernel-to-variable,sample-crash,lower-to-simd{cpu=x86-64-v2}"
    first = tool("cubelet-opt", "-p", passes, "--reproducer", "again.mlir", input=SUBTRACTS)
    saved = Path("again.mlir").read_text()
    assert 'sample-crash,lower-to-simd{cpu="x86-64-v2"}' in saved and "kernel-to-var" not in saved
    assert "variable.global_output_array" in saved and 'loc("<stdin>":5:3)' in saved
    for done in (first, tool("cubelet-opt", "--run-reproducer", "again.mlir")):
        assert "ZeroDivisionError" in done.stderr and "the pass 'sample-crash'" in done.stderr


def test_sound_passes_pass_the_check(tool):
    done = tool("cubelet-opt", "-p", "lower-to-llvm", "--check-each-pass", input=SUBTRACTS)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_check_takes_given_inputs(tool, install):
    install()
    check = ["cubelet-opt", "-p", "sample-swap", "--check-each-pass", "--input"]
    done = tool(*check, "y=[9,9,2,9,9,9,9,9]", input=SUBTRACTS)
    assert "pass 'sample-swap' changes the result: y[2] is -7, and was 7" in done.stderr
    assert "the input fails: index 3" in tool(*check, "y=ones:3", input=SUBTRACTS).stderr


def two_hundred_ops():
    rng, names = random.Random(0), ["%v"]
    lines = ["%low = variable.constant_scalar 4 : i64", "%c = kernel.binary lt %i, %low : i64"]
    for n in range(170):
        function = "sub" if n == 100 else rng.choice(("add", "xor"))
        other = rng.choice(names[-9:-1] or names)
        line = f"%{n} = kernel.binary {function} {names[-1]}, {other} : i32"
        if n % 20 == 0:
            inner = line.replace(f"%{n} =", "%inner =")
            line = f"%{n} = scf.if %c -> i32 {{ {inner} scf.yield %inner : i32 }}"
            line += f" else {{ scf.yield {names[-1]} : i32 }}"
        lines.append(f"%{n} = variable.constant_scalar {n + 3} : i32" if n % 50 == 1 else line)
        names.append(f"%{n}")
    return kernel_around(*lines, result=names[-1])


def test_a_wrong_pass_is_named_and_its_input_reduced(tool, install):
    install()
    Path("large.mlir").write_text(text := two_hundred_ops())
    assert op_count(parse(text)) >= 200
    message = "pass 'sample-swap' changes the result"
    passes = "kernel-to-variable,sample-swap,lower-to-simd"
    assert message in tool("cubelet-opt", "-p", passes, "--check-each-pass", "large.mlir").stderr
    check = ["cubelet-opt", "-p", "sample-swap", "--check-each-pass"]
    done = tool(
        "cubelet-reduce", "large.mlir", "-o", "small.mlir", "--match", message, "--", *check
    )
    assert done.returncode == 0, done.stderr
    assert op_count(parse(Path("small.mlir").read_text())) < 15
    assert message in tool(*check, "small.mlir").stderr


def test_reducing_needs_a_failure(tool):
    Path("fine.mlir").write_text(SUBTRACTS)
    done = tool("cubelet-reduce", "fine.mlir", "--", "cubelet-opt", "{}")
    assert done.returncode == 1 and "the command does not fail on fine.mlir" in done.stderr


def test_a_hang_can_be_reduced(tool):
    Path("in.mlir").write_text(SUBTRACTS)
    command = ["sh", "-c", "! grep -q 'constant_scalar 9' {} || sleep 60"]
    done = tool("cubelet-reduce", "in.mlir", "--timeout", "0.5", "--", *command)
    assert "constant_scalar 9" in done.stdout and "variable.write" not in done.stdout


def test_written_check_lines_hold_and_follow_the_data(tool):
    test = Path("test.mlir")
    header = "// RUN: cubelet-opt %s --split-input-file -p dce | filecheck %s\n// CHECK: stale\n"
    test.write_text(f'{header}{SUBTRACTS}// -----\nkernel.print "{{{{[[%s}}}}"\n')
    assert tool("cubelet-update-checks", test).returncode == 0
    written = test.read_text()
    assert tool("cubelet-update-checks", test).returncode == 0 and test.read_text() == written
    output = tool("cubelet-opt", "--split-input-file", test).stdout
    assert tool("filecheck", test, input=output.replace("%c", "%renamed")).returncode == 0
    assert tool("filecheck", test, input=output.replace("%c, %v", "%v, %c")).returncode == 1


def test_a_bad_output_path_is_found_before_reducing(tool):
    Path("in.mlir").write_text(SUBTRACTS)
    done = tool("cubelet-reduce", "in.mlir", "-o", "absent/out.mlir", "--", "false")
    assert done.stderr == "error: absent/out.mlir: No such file or directory\n"


def test_ordinary_mlir_is_read_without_loading_numpy_or_llvm():
    Path("small.mlir").write_text("func.func @f() { func.return }")
    command = [sys.executable, "-X", "importtime", "-m", "cubelet.tools.opt", "small.mlir"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "xdsl" in imports and "numpy" not in imports and "llvmlite" not in imports
