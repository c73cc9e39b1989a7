import subprocess
from pathlib import Path

import numpy as np
import pytest

import cubelet as cb
from cubelet_quat import functions as quat

RNG = np.random.default_rng(0)
SPINS, POINTS = RNG.standard_normal((2, 3, 1000), np.float32)
SPINS[:, 0] = 0


def by_rodrigues(spins, points):
    spins, points = spins.astype(float), points.astype(float)
    angle = np.linalg.norm(spins, axis=0)
    axis = spins / np.maximum(angle, 1e-300)
    along = axis * (axis * points).sum(0) * (1 - np.cos(angle))
    return points * np.cos(angle) + np.cross(axis, points, axis=0) * np.sin(angle) + along


@pytest.mark.parametrize("interpret", [False, True])
def test_kernel(interpret):
    @cb.kernel(interpret=interpret)
    def turn_twice(spins, p):
        i = cb.ABSOLUTE_POS
        if i < p.shape[1]:
            q = quat.from_rotation_vector(spins[0, i], spins[1, i], spins[2, i])
            p[0, i], p[1, i], p[2, i] = quat.rotate(
                quat.multiply(q, q), (p[0, i], p[1, i], p[2, i])
            )

    turn_twice[4, 256](SPINS, points := POINTS.copy())
    np.testing.assert_allclose(points, by_rodrigues(2 * SPINS, POINTS), atol=1e-5)


def test_jit_fuses_with_the_ops_around():
    @cb.jit
    def height_after_turning_back(a, b, c, x, y, z):
        q = quat.conjugate(quat.from_rotation_vector(a, b, c))
        return np.maximum(quat.rotate(q, (x, y, z + 1))[2], 0)

    want = np.maximum(by_rodrigues(-SPINS, POINTS + np.array([[0], [0], [1]]))[2], 0)
    np.testing.assert_allclose(height_after_turning_back(*SPINS, *POINTS), want, atol=1e-5)
    assert height_after_turning_back.ir(*SPINS, *POINTS, stage="kernel").count("kernel.launch") == 1


def test_a_bad_call_names_its_line():
    @cb.kernel
    def too_short(x):
        x[0] = quat.conjugate((x[0], x[1], x[2]))[0]

    with pytest.raises(cb.CompileError, match=r"test_quat.py:\d+:16: bad call of 'conjugate'"):
        too_short[1, 1](np.zeros(3))


def test_lit_suite():
    subprocess.run(["lit", "-v", Path(__file__).with_name("filecheck")], check=True)
