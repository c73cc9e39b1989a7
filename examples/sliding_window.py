"""The mean of the last eight frames of a stream, in a ring whose memory never grows."""

import numpy as np

import cubelet as cb

WINDOW = 8

g = cb.Graph()
frame, mean = g.dynamic("frame", "f32", 3), g.volatile("mean", "f32", 3)
slot, ring = g.persistent("slot", "i32"), g.persistent("ring", "f32", 3, table="i")
with g.block("entry"):
    g.cache_write(frame, ring[slot])
    # A view of all the entries: fewer than WINDOW at first.
    g.op("mean_axis", g.cache_read(ring[:]), axes=[0], out=mean)
    following = g.op("rem", g.op("add", g.cache_read(slot), 1), WINDOW)
    g.cache_write(following, slot)
program = g.compile()

frames = np.random.default_rng(0).random((50, 3), np.float32)
for count, each in enumerate(frames, 1):
    expected = frames[:count][-WINDOW:].mean(0)
    np.testing.assert_allclose(program.step(frame=each)["mean"], expected, rtol=1e-6)
print(f"after {len(frames)} frames, the ring holds {len(program.state()['ring'])}")
