"""A linear layer with 4-bit weights, and a scale for each group of 64 of them.

The weights stay two to a byte in memory. The product unpacks and scales them in registers.
"""

import numpy as np

import cubelet as cb

OUTPUTS, INPUTS, GROUP = 512, 1024, 64

g = cb.Graph()
x, y = g.dynamic("x", "f32", INPUTS), g.volatile("y", "f32", OUTPUTS)
steps = g.constant("steps", "i4", (OUTPUTS, INPUTS // GROUP, GROUP))
scales = g.constant("scales", "f32", (OUTPUTS, INPUTS // GROUP, 1))
with g.block("entry"):
    groups = g.op("mul", g.op("cast", steps, to="f32"), scales)
    g.op("dot", g.op("reshape", groups, shape=(OUTPUTS, INPUTS)), x, out=y)

rng = np.random.default_rng(0)
exact = rng.standard_normal((OUTPUTS, INPUTS // GROUP, GROUP), np.float32)
weights = {"scales": abs(exact).max(-1, keepdims=True) / 7}
weights["steps"] = np.rint(exact / weights["scales"]).astype(np.int8)
sample = rng.standard_normal(INPUTS, np.float32)
found = g.compile(weights).step(x=sample)["y"]

rounded = (weights["steps"] * weights["scales"]).reshape(OUTPUTS, INPUTS)
np.testing.assert_allclose(found, rounded @ sample, atol=1e-3)
wanted = exact.reshape(OUTPUTS, INPUTS) @ sample
print(f"four bits cost an error of {np.linalg.norm(found - wanted) / np.linalg.norm(wanted):.0%}")
