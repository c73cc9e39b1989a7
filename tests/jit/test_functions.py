"""Every supported function against NumPy, on three sets of sizes for one jit function."""

import inspect
import math
from pathlib import Path

import numpy as np
import pytest
from tensor_generator.agreement import assert_agrees, verify_each_pass

import cubelet as cb
from cubelet.frontends.numpy import dispatch, functions, ufuncs  # noqa: F401


def operands(n, m, seed):
    rng = np.random.default_rng(seed)

    def floats(*shape):
        return rng.normal(size=shape).astype(np.float32)

    holes = floats(n, m)
    holes[0, 1], holes[1, 0], holes[2, 2] = np.nan, np.inf, -np.inf
    return {
        **{"x": floats(n, m), "y": floats(n, m), "w": floats(m, n), "s": floats(n, n)},
        **{"t": floats(2, n, m), "u": floats(n), "v": floats(m), "p": floats(n, 3), "h": holes},
        "d": rng.normal(size=m),
        "i": rng.integers(-9, 9, (n, m)).astype(np.int32),
        "j": rng.integers(0, n, m),
        "q": rng.integers(0, 255, (n, m)).astype(np.uint8),
        "b": rng.random((n, m)) < 0.5,
        "k": 2 + seed,
        "a": 0.75 + seed,
    }


CASES = """
np.array(x), np.array([[a, 1], [k, 2]]), np.array([u, u], np.float64, ndmin=3), np.array(k)
np.asarray(x, np.int16), np.asanyarray(a), np.ascontiguousarray(x.T), np.asfortranarray(x)
np.copy(x), x.copy(), x.astype(bool), np.astype(i, np.float16), np.float64(u[0]), np.int8(k)
np.zeros(x.shape), np.ones((k, 2), int), np.full(len(x), a), np.full((2, k), 7, np.uint8)
np.zeros_like(i), np.ones_like(x, bool), np.full_like(i, a), np.zeros_like(x, shape=k)
np.empty((0, k)), np.empty_like(x[:0]), np.result_type(x, 1.0), np.isscalar(a), np.isscalar(x)
np.arange(len(x)), np.arange(1, x.size, k), np.arange(k, -4, -2), np.arange(5, k)
np.arange(0, a, 0.1), np.arange(k, dtype=np.float32), np.arange(j[0])
np.linspace(0, a, len(x)), np.linspace(u, 1, 3, endpoint=False), np.linspace(0, 9, 4, dtype=int)
np.logspace(0, 2, k), np.linspace(0, 1, 1), np.linspace(0, a, 5, retstep=True)
np.eye(len(x)), np.eye(k, 4, 1, dtype=int), np.identity(3), np.tri(k, 3, dtype=bool)
np.tril(x), np.triu(t, 1), np.tril(v, -1), np.diag(u), np.diag(u, -k), np.diag(x, 1)
np.meshgrid(u, v), np.meshgrid(u, v, u, indexing="ij", sparse=True), np.indices(x.shape)
x[np.ix_(j, [0, 1])], np.fromfunction(lambda r, c: r * 2 + c, x.shape), np.mgrid[0:2, 0:3]
np.r_[u, 0, v], np.c_[u, x], np.hanning(300) * a, np.linalg.inv(np.eye(2) * 2) @ p[:2]
np.shape(x), np.ndim(t), np.size(x), np.size(x, 1), x.nbytes, x.itemsize, x.dtype
x.reshape(-1), t.reshape(2, -1), np.reshape(x, (-1, len(x))), x.reshape(w.shape, order="F")
x.ravel(), np.ravel(x.T), x.flatten("F"), x.T, t.mT, np.transpose(t, (1, 0, 2))
t.transpose(2, 0, 1), x.T.ravel()
np.permute_dims(x, (1, 0)), np.swapaxes(t, 0, -1), np.moveaxis(t, [0, 1], [-1, 0])
np.matrix_transpose(t), np.linalg.matrix_transpose(x), x.view(np.int32), x.real, x.imag
np.expand_dims(x, (0, -1)), np.squeeze(x[None, :, :1]), x[:1].squeeze(0), b.conj()
np.atleast_1d(a), np.atleast_2d(u), np.atleast_3d(u, x), np.real(x), np.imag(i)
np.broadcast_to(v, t.shape), np.broadcast_arrays(u[:, None], v), np.broadcast_shapes(x.shape, 1)
np.flip(t), np.flip(t, (0, 2)), np.fliplr(x), np.flipud(x), np.rot90(x), np.rot90(t, 3, (1, 2))
np.diagonal(x), t.diagonal(1, 1, 2), np.trace(x), np.trace(i, -1), np.diagonal(x, 99)
np.lib.stride_tricks.sliding_window_view(x, (2, k)).max((2, 3))
np.concatenate([x, y, i]), np.concat((x, s), 1), np.concatenate([x, v], None), np.append(u, a)
np.stack([x, y], -1), np.vstack([x, v]), np.hstack([u, v]), np.hstack([x, s]), np.dstack([x, y])
np.column_stack([u, x]), np.unstack(t), np.split(x, [1, k], 1), np.array_split(v, 3)
np.vsplit(np.vstack([x, y]), 2), np.hsplit(p, 3), np.split(t, 2)
np.tile(x, 2), np.tile(u, (k, 1, 2)), np.repeat(x, k, 0), x.repeat(2), np.repeat(v, j)
np.roll(x, 1, 0), np.roll(x, -k, 1), np.roll(x, 7), np.roll(t, (1, 20), (0, 2))
np.pad(x, 1), np.pad(x, ((0, k), (1, 0)), constant_values=a)
np.pad(i, (1, 2), constant_values=(5, 6)), np.pad(u, 0, "edge")
[np.pad(x, (k, 11), mode) for mode in ("edge", "wrap", "reflect", "symmetric")]
np.where(b, x, 0), np.where(x, i, y), np.where(b, 1, 2.5), np.where(b), np.where(b, q, 200)
np.select([b, x > 0], [x, 1], 3), b**2, x[u[0] > 0], x[:, 0][u == u.max()] + v
np.clip(x, -a, 0.5), h.clip(y, None), np.clip(q, -5, 300), np.clip(i, min=0.5), np.clip(q, k, 99)
np.round(x, 1), np.around(x * 99, -1), i.round(), np.round(i * 7, -1), np.fix(x), round(u[0], 2)
np.nan_to_num(h), np.nan_to_num(h, nan=a, posinf=9), np.isposinf(h), np.isneginf(h)
np.isclose(x, y, 1.0), np.isclose(h, h, equal_nan=True), np.isclose(i, 1), np.allclose(x, x)
np.array_equal(x, y), np.array_equal(h, h, True), np.array_equal(x, u), np.sinc(x)
np.polyval([1, a, 3], d), np.iscomplexobj(x), np.isrealobj(x)
x.sum(), np.sum(t, (0, 2), keepdims=True), q.sum(0), b.sum(), x.sum(1, float, where=b, initial=1)
np.prod(x, 1), i.prod(0), h.max(0), np.amin(h, 1), np.max(i), np.amax(b, 0), np.min(x, initial=-9)
np.ptp(x, 0), b.any(1), np.all(x), np.any(i > 99), np.count_nonzero(i, 0), np.count_nonzero(b)
h.argmax(), np.argmin(h, 0), np.argmax(i, -1, keepdims=True), b.argmax(1), np.nanargmax(h, 0)
np.nanargmin(h), np.nansum(h, 0), np.nanprod(h, 1), np.nanmax(h, 1), np.nanmin(h, 0)
x.cumsum(), np.cumsum(q, 0), np.cumprod(x, 1), np.nancumsum(h, 1), np.nancumprod(h, 0)
x.mean(), np.mean(i, 0), t.mean((0, 1), keepdims=True), x.mean(1, where=v > -9), b.mean()
x.var(), np.std(t, 1, ddof=1), np.var(i, 1, keepdims=True), x.astype(np.float16).mean(0)
np.nanmean(h, 0), np.nanvar(h, 1), np.nanstd(h, 1, ddof=1), np.average(x), np.average(x, 1, v * v)
np.median(x), np.median(i, 0), np.median(h, 1, keepdims=True), np.median(t, (0, 2))
np.quantile(x, 0.3), np.quantile(d, [0, 0.5, 1]), np.percentile(i, [10, 95], 1, keepdims=True)
np.cov(x), np.cov(x, rowvar=False, bias=True), np.corrcoef(v, d), np.cov(v)
np.diff(x), np.diff(i, 2, 0), np.diff(b), np.diff(u, prepend=0), np.gradient(x), np.gradient(j, a)
np.trapezoid(x), np.trapezoid(x, u, axis=0), np.trapezoid(v, dx=a)
np.add.reduce(x), np.maximum.accumulate(h, 1), np.subtract.outer(u, v), np.bitwise_xor.reduce(i)
np.logical_or.reduce(x > 1, 1), np.multiply.accumulate(q), np.logical_and.accumulate(i)
x @ w, t @ w, u @ x, x @ v, v @ v, i @ i.T, b @ b.T, np.matmul(q, d), np.linalg.matmul(x, w)
np.dot(x, w), x.dot(v), np.dot(a, x), np.dot(s, t), np.vdot(x, y), np.inner(t, x), np.inner(v, v)
np.outer(u, v), np.linalg.outer(u, v), np.tensordot(t, x), np.tensordot(t, w, ([2, 1], [0, 1]))
np.kron(x, p), np.kron(u, x), np.cross(p, p[::-1]), np.linalg.cross(p, [1, 2, 3.0])
np.linalg.norm(x), [np.linalg.norm(x, o, 1) for o in (0, 1, 2, 3, np.inf, -np.inf)]
np.linalg.norm(i, "fro"), np.linalg.norm(x, 1), np.linalg.norm(x, np.inf, keepdims=True)
np.linalg.vector_norm(t, axis=(0, 1)), np.linalg.matrix_power(s, 5), np.linalg.matrix_power(s, 0)
[(np.convolve(u, v, m), np.convolve(v, j[:2], m)) for m in ("full", "same", "valid")]
[(np.correlate(u, v, m), np.correlate(v, u, m)) for m in ("full", "same", "valid")]
np.einsum("ij,jk", x, w), np.einsum("ij->ji", x), np.einsum("ii", s), np.einsum("ii->i", s)
np.einsum("bij,bkj->bik", t, t), np.einsum("...j,j", t, v), np.einsum("i,j->ij", u, d)
np.einsum("ij,ij->i", x, y), np.einsum("ij,jk,kl->li", x, w, s), np.einsum("ij->", q)
np.einsum(x, [0, 1], w, [1, 2], [2, 0]), np.einsum("ij,ij", x[:1], y), np.einsum("ij,kj", b, b)
np.take(x, j), x.take(j, 0), np.take(x, i, 1, mode="wrap"), np.take(u, i, mode="clip"), u.take(1)
np.take_along_axis(x, x.argsort(1), 1), np.take_along_axis(x, j[None], 0)
np.nonzero(b), i.nonzero(), np.flatnonzero(b), np.argwhere(x > 0), np.extract(b, x)
np.compress(u > 0, x, 0), np.unravel_index(x.argmax(), x.shape), np.unravel_index(j, (9, 2))
np.sort(h), np.sort(i, 0), np.sort(b, None), np.argsort(i, kind="stable"), np.argsort(-x, 0)
np.partition(x, 2)[:, 2], np.argpartition(v, 1)[1]
np.searchsorted(np.sort(v), h), np.sort(j).searchsorted(i, "right"), np.searchsorted(u[:0], a)
np.digitize(x, [-1, 0, 1]), np.digitize(i, [3, 0, -3], True), np.interp(x, np.sort(v), d)
np.isin(i, j), np.isin(x, [], invert=True), np.bincount(j), np.bincount(j, v, 20)
np.histogram(x, 4), np.histogram(i, [-3, 0, 3], density=True), np.histogram(d, k, (0, 1), None, d)
np.unique(i), np.unique(h), np.unique(q // 50, True, True, True)
np.delete(x, k, 1), np.delete(u, -1), np.delete(x, j, 0), np.delete(x, slice(1, 9, 2)), x.flat[3:]
np.insert(u, k, a), np.insert(x, 1, u, 1), np.insert(x, -1, 5, 0), np.resize(u, (k, 5))
np.block([[x, s], [y, s]]), np.block([u, 1]), np.choose(abs(i) % 3, [x, v, a])
np.piecewise(x, [x < 0, x > 1], [np.abs, 5, lambda z: z * 2]), np.apply_along_axis(np.sort, 1, t)
np.diag_indices(k), np.diag_indices_from(s), np.triu_indices(len(x), 1), np.tril_indices(k, 0, 5)
np.triu_indices_from(x), np.tril_indices_from(x, -1), np.cumulative_sum(u), np.cumulative_prod(u)
np.linalg.solve(s, u), np.linalg.solve(s, x), np.linalg.inv(s), np.linalg.det(s)
np.linalg.cholesky(np.eye(len(s)) * 9 + s + s.T), np.linalg.inv(s[:0, :0]), np.vecdot(t, v)
np.resize(u[:0], k), np.linalg.det(s * 0), np.matvec(t, v)
np.linalg.solve(np.stack([s, s.T]), u), np.linalg.inv(np.stack([s, s * s])), np.linalg.slogdet(s)
np.linalg.solve(s, t), np.linalg.det(t @ t.mT + s), np.linalg.slogdet(np.stack([s * 0, -s]))
np.linalg.cholesky(t @ t.mT + np.eye(len(s), dtype='f')), np.vecmat(u, t)
np.linalg.multi_dot([u, x, w, s])
np.linalg.trace(t), np.linalg.diagonal(t), np.linalg.vecdot(x, y), np.linalg.tensordot(x, y)
np.linalg.matrix_norm(t), np.apply_over_axes(np.sum, t, [0, 2]), np.rollaxis(t, 2), np.isreal(x)
np.dsplit(t, [1]), np.fft.fftshift(x), np.fft.ifftshift(t, 1), np.vander(u, 3), np.unwrap(d * 9)
np.unwrap(i * 3, period=4), np.unwrap(d * 9, 4, 0, period=5)
np.polyadd(u, v[:2]), np.polyder(p[0]), np.polynomial.polynomial.polyval(x, p[0])
np.polynomial.chebyshev.chebval(d, [1, 2, 3]), np.polynomial.legendre.legval(d, [1, 2, 3])
np.union1d(i, j), np.intersect1d(i, j), np.setdiff1d(i, j), np.lexsort((i, b)), np.iterable(u[0])
np.gradient(x, a, edge_order=2), np.cumulative_sum(x, axis=1, include_initial=True)
np.ediff1d(i, 7), np.diagflat(p, 1), np.linspace(u, 2, 3, axis=1), np.fromiter(p[0], float)
np.average(x, 1, v * v, True), np.average(i, 0, returned=True), np.std(x, 0, None, None, 1)
np.hanning(len(x)), np.hamming(k), np.blackman(x.size), np.bartlett(len(v)), np.hanning(1)
np.mgrid[: len(x), 1 : x.shape[1] : 2], np.ogrid[0:1:4j, -k:k], np.mgrid[0:a:5j], np.r_[u, 1:k]
np.mgrid[0 : a : k * 1j, 0:1:0.25], np.ogrid[: len(u)], np.c_[0 : len(u), u]
np.r_["0,2", [1], [2]], q.clip(0, len(x[b]))
np.nanmedian(h, 0), np.nanmedian(i), np.nanquantile(h[:2], [0.2, 1], 0), np.nanpercentile(h[0], 40)
[np.quantile(i, [0.3, 0.5], 1, method=m) for m in ("lower", "higher", "nearest", "midpoint")]
np.median(x[b]), np.median(x[x > 99]), np.percentile(x[b], 30), np.isin(i, j[j > 99]), x[b].std()
np.histogram(x[b], 3), np.histogram(x[x > 99], 3), x.compress(u > 0, 0), bool(u[0] > 0)
np.ravel_multi_index((j, j % 2), (len(x), 2)), np.searchsorted(v, x, sorter=v.argsort())
np.piecewise(x, [b], [lambda z: z - z.mean()]), np.ones_like(x, subok=False), np.zeros(2, like=None)
t.strides, t[:, ::-2].T.strides
np.lib.stride_tricks.as_strided(x[1:], (2, 3), (4, 8))
np.lib.stride_tricks.as_strided(x[::-1], (len(x) - 1, 2), x[::-1].strides[:1] * 2)
x.__array_namespace__().exp(x), math.radians(u[0]), math.asinh(u[0]), math.copysign(a, u[1])
np.roll(x[b], -2), np.roll(x[x > 99], k), np.pad(x[b], 1, "edge"), x[u[:0] > 0]
np.convolve(x[b], v), np.convolve(u[u > -9], v, "same"), np.correlate(v, x[b])
np.convolve(d, h[0, :3]), np.convolve(h[1], h[1], "same"), np.correlate(h[2], d, "full")
x[1], x[-1, k], x[:, None, 1:], t[..., ::-2], x[k:], x[:-k], x[99:], x[::-1, 3:0:-1], x[j[0]]
x[j], x[:, [0, -1]], t[:, j, j % 2], t[0, :, j % 2], t[[0, 1], :, [1, 0]], x[j[:, None], [0, 1]]
x[b], t[:, b], x[u > 0], x[u > 0, 1:], x[b] + y[b], x[b].mean(), x[j[0] : j[1]], v[-j[0] :: -1]
x + i, i / k, i // k, i % -k, q * k, -q, ~i, ~b, b + b, b * a, q << 1, i >> 1, q & 7, abs(i), +x
x**2, x**3, abs(x) ** 0.5, abs(x) ** a, x**-1, i**k, 2**j, k - x, a / x, x // a, x % a, divmod(i, 4)
q < -1, q == 300, q > k, i.astype(np.int64) < q.astype(np.uint64), x >= i, b != q, q < 2**70
k + 1, k / 4, -k // 3, a % 0.5, k**2, a**-0.5, k << 3, k & 1, abs(-k), round(a), k > a, divmod(7, k)
len(x) * k, x.size // 2 % 3, max(len(x), 4), min(k, a), int(a), float(k), math.prod(x.shape)
math.sqrt(len(x)), math.log(a, 2), math.ceil(a), math.exp(k), math.pow(a, 2), math.isnan(a)
float(x.max()), int(i[0, 0]), u[1].item(), x.item(1), p[0].tolist(), max(u[0], u[1]), sum(u)
""".strip().splitlines()

STATEMENTS = """
x[1:] += x[:-1]; y[::2, 1] = a; t[0] = v; i[...] = x * 9; q[0, 0] = k
x[b] = 0; y[u > 0] = v; i[b] += 1; t[:, b] = a; h[b] = y[b]
x[j] = 1; y[j, j % 2] = v; t[1, :, [0, 2]] = u; i[j[0]] = j
np.add(x, y, out=x); np.exp(y, out=y, where=b); np.sum(t, 0, out=h); np.clip(i, 0, 3, out=i)
np.add.at(u, j, v); np.maximum.at(i, (j, 0), 5); np.subtract.at(x, j, a); np.matmul(x, w, out=s)
x.fill(a); np.copyto(y, v, where=b); np.fill_diagonal(s, k); i.sort(); np.nan_to_num(h, copy=False)
np.put_along_axis(x, x.argmax(1)[:, None], 0, 1); y.T[0] *= 2; t.reshape(-1)[::3] = 0
x.T.reshape(-1)[0] = 9; y[:, 1:].reshape(-1)[0] = 9; t[:, :, ::2].reshape(-1, 1)[0] = 9
t[:, :, 0].reshape(-1)[1] = 9; t[:, :, 0].ravel()[2] = 9; x[1:].ravel()[0] = 9; y.flatten()[0] = 9
np.put(x, j, [1, 2]); np.putmask(y, b, v); np.putmask(i, b, 0); t.flat[:: len(x) + 1] = a
np.clip(x, 0, 1, y); np.dot(x, w, s); np.lib.stride_tricks.as_strided(v, (2,), (8,))[:] = 7
z = x.copy(); z += 1; y[...] = z; e = u[0]; e += 1; u[1] = e; s @= s; np.einsum("ii->i", s)[:] = 1
""".strip().splitlines()

ERRORS = """
x + v[:-1]
x @ x[:2]
x[99]
x[j + 99]
x[j[0] + 99]
x[0, 0, 0]
x[v[1:2] > 0]
x[x]
x.reshape(-1, 11)
x.sum(2)
x[:0].max(0)
x[x > 99].max()
i ** (i - 99)
q + 300
q * (k * 1000)
b - b
np.add(i, a, out=i)
np.concatenate([x, p[:2].T[:, :1]])
np.broadcast_to(v, x.shape).fill(0)
np.zeros(-k)
np.linalg.inv(s * 0)
np.linalg.cholesky(-abs(s))
np.delete(u, 99)
1 / (k - k)
math.sqrt(-a)
math.log(float(-abs(u[0])))
""".strip().splitlines()


def function_of(body):
    code = compile(body.replace("return ", ""), "<case>", "exec")
    codes = [code, *filter(inspect.iscode, code.co_consts)]
    names = [name for name in operands(3, 3, 0) if any(name in each.co_names for each in codes)]
    exec(f"def case({', '.join(names)}): {body}", scope := {"np": np, "math": math})
    return scope["case"], names


def outcomes(body, interpret=True):
    """With constant extents, then with guarded symbols, then with the most general ones."""
    function, names = function_of(body)
    jitted = cb.jit(function, interpret=interpret)
    for sizes in ((4, 5, 0), (4, 6, 0), (7, 8, 1)):
        arguments = [operands(*sizes)[name] for name in names]
        yield jitted, arguments, assert_agrees(jitted, *arguments)


@pytest.mark.parametrize("body", [*(f"return {case}" for case in CASES), *STATEMENTS])
def test_agrees_with_numpy(body):
    (*_, jitted), (*_, arguments), errors = zip(*outcomes(body), strict=True)
    assert errors == (None,) * 3
    verify_each_pass(jitted, *arguments)


@pytest.mark.parametrize("expression", ERRORS)
def test_raises_as_numpy_does(expression):
    assert all(error for *_, error in outcomes(f"return {expression}"))


def test_every_function_has_a_case_and_is_in_the_manual():
    cases = " ".join(CASES + STATEMENTS)
    manual = (Path(__file__).parents[2] / "docs" / "jit.md").read_text(encoding="utf-8")
    assert [name for name in dispatch.NAMES if f".{name}(" not in cases] == []
    assert [
        name for name in (*dispatch.NAMES, *ufuncs.SUPPORTED) if f"`{name}`" not in manual
    ] == []


EDGES = [0, -0.0, 1, -1, 2, 0.5, -2.5, 3, 7, 100, -128, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(
    "name", sorted(ufuncs.SUPPORTED & {*dir(np)} - {"matmul", "matvec", "vecmat", "vecdot"})
)
def test_ufunc_on_edge_values(name):
    ufunc = getattr(np, name)
    jitted = cb.jit(lambda *inputs: ufunc(*inputs), interpret=True)
    for dtype in (bool, np.int8, np.uint16, np.float32):
        is_float = dtype is np.float32
        x = (
            np.array(EDGES if is_float else EDGES[:-3])
            .astype(dtype if is_float else int)
            .astype(dtype)
        )
        y = (
            np.arange(-3, 4)
            if name == "ldexp"
            else x[x >= 0]
            if name == "power" and not is_float
            else x
        )
        assert_agrees(jitted, *(x[:, None], y)[: ufunc.nin])


def test_scipy_special():
    special = pytest.importorskip("scipy.special")

    @cb.jit(interpret=True)
    def f(x, p):
        totals = special.logsumexp(x, 1), special.logsumexp(x[0]), np.logaddexp.reduce(x, 1)
        shares = special.softmax(x[0]), special.log_softmax(x[:2], axis=1), special.ndtr(x)
        return *totals, *shares, special.log_expit(x), special.logit(p), special.xlogy(p, p)

    x = np.array([[0, -50, -60], [3, 3, -np.inf], [-np.inf] * 3, [np.inf, 0, 1], [np.nan, 0, 9]])
    p = np.array([0, 1e-30, 0.3, 0.5 + 1e-9, 0.9, 1, 2])
    with np.errstate(all="ignore"):
        for actual, expected in zip(f(x, p), f.function(x, p), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-13, strict=True)


def test_where_wraps_a_python_integer_or_raises_as_this_numpy_does():
    assert len({type(error) for *_, error in outcomes("return np.where(b, q, -1)")}) == 1


@pytest.mark.parametrize("function", [np.remainder, np.fmod])
def test_a_remainder_that_is_nan_has_numpys_sign(function):
    x, y = np.array([[1.5, -1.5, np.inf, -np.inf], [0, 0, -2, 2]])
    with np.errstate(invalid="ignore"):
        expected = np.signbit(function(x, y))
    np.testing.assert_array_equal(cb.jit(lambda x, y: np.signbit(function(x, y)))(x, y), expected)


def test_a_mask_whose_length_data_decides_may_be_empty():
    pick, x = cb.jit(lambda x, y: x[y[y > 0] > 1]), np.arange(3.0)
    assert pick(x, np.array([2, 0, 1, 2])).tolist() == [0, 2]
    assert pick(x, np.zeros(4, int)).shape == (0,)
    with pytest.raises(IndexError, match="boolean index did not match"):
        pick(x, np.array([2, 0, 0, 2]))
