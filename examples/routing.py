"""A mixture of two experts: a branch runs only the one that the gate prefers."""

import numpy as np

import cubelet as cb

g = cb.Graph()
x, gate = g.dynamic("x", "f32", "D"), g.constant("gate", "f32", "D")
experts = g.constant("experts", "f32", ("D", "D"), pattern="expert.{n}")
y = g.volatile("y", "f32", "D")
with g.block("entry"):
    g.branch(g.op("gt", g.op("dot", gate, x), 0.0), "expert0", "expert1")
for n in range(2):
    with g.block(f"expert{n}"):
        g.op("relu", g.op("dot", experts[n], x), out=y)
        g.cache_increment(g.persistent(f"calls{n}", "i64"))

rng = np.random.default_rng(0)
weights = {f"expert.{n}": rng.standard_normal((64, 64), np.float32) for n in range(2)}
weights["gate"] = rng.standard_normal(64, np.float32)
program = g.compile(weights)  # D comes from the shapes of the weights.

for sample in rng.standard_normal((100, 64), np.float32):
    expert = weights["expert.0" if weights["gate"] @ sample > 0 else "expert.1"]
    np.testing.assert_allclose(
        program.step(x=sample)["y"], np.maximum(expert @ sample, 0), atol=1e-4
    )
print("the experts had {calls0} and {calls1} calls".format(**program.state()))
