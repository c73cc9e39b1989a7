"""How each row of the scalar table becomes machine code.

A row is either a primitive, with a template of LLVM IR in `primitives`, or it has an expansion,
which `rules` names. An expansion is a Python function of `Value`s. It is written once and has two
uses: `expand_math` runs it to build `simd` ops, and `evaluation` runs it on NumPy arrays, so that
the interpreter gets the bits that compiled code does.
"""
