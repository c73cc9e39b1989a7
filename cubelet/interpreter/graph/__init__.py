"""The meaning of `graph`, on NumPy arrays and dictionaries. It shares no code with the lowering."""

from cubelet.interpreter.graph.steps import GraphInterpreter
