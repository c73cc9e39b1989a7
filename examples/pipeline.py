"""Two stages that run side by side: one encodes this frame while the other decodes the last.

Consumers see the cache as it was at the yield, so they cannot race for it. With a file's name as
its argument, this writes a trace that https://ui.perfetto.dev opens.
"""

import sys

import numpy as np

import cubelet as cb

g = cb.Graph()
frame, decoded = g.dynamic("frame", "f32", "D"), g.volatile("decoded", "f32", "D")
encoder, decoder = (g.constant(name, "f32", ("D", "D")) for name in ("encoder", "decoder"))
code = g.persistent("code", "f32", "D")
with g.block("entry"):
    g.yield_(frame, decoded)
    g.await_(frame, decoded)
with g.block("encode"):
    g.await_(frame)
    g.cache_write(g.op("tanh", g.op("dot", encoder, frame)), code)
    g.yield_(frame)
with g.block("decode"):
    g.await_(decoded)
    g.op("dot", decoder, g.cache_read(code), out=decoded)
    g.yield_(decoded)

rng = np.random.default_rng(0)
weights = {
    name: rng.standard_normal((512, 512), np.float32) / 16 for name in ("encoder", "decoder")
}
program, frames = g.compile(weights), rng.standard_normal((20, 512), np.float32)
with program.trace(*sys.argv[1:2]):
    results = [program.step(frame=each)["decoded"] for each in frames]

expected = np.tanh(frames @ weights["encoder"].T) @ weights["decoder"].T
np.testing.assert_allclose(results[1:], expected[:-1], atol=1e-4)
print(f"{len(frames) - 1} frames came through, each one step late")
