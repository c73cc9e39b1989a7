"""Fourier transforms and filter banks. They are computed in f64."""

import math
from collections.abc import Callable

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import F64, I64
from cubelet.dialects.ssa import views
from cubelet.frontends.onnx.reading import dtype_for
from cubelet.frontends.onnx.registry import operator
from cubelet.frontends.onnx.tensor import Tensor, arange, extent_of, full, integers, stack

_MAX_DIRECT_LENGTH = 64
"""A longer transform is made of shorter ones, so that its time grows as n log n."""


class _Complex:
    """Without an imaginary part, it is real."""

    def __init__(self, real: Tensor, imaginary: Tensor | None = None) -> None:
        self.real, self._imaginary = real, imaginary

    @classmethod
    def of_pairs(cls, x: Tensor) -> "_Complex":
        if (count := x.b.fixed(x.shape[-1], "the last extent")) not in (1, 2):
            raise x.b.error(f"the last extent of {x.spec} must be 1 or 2")
        return cls(*(x[..., part].cast(F64) for part in range(count)))

    @classmethod
    def of_turns(cls, turns: Tensor, period: int) -> "_Complex":
        """exp(-2 pi i turns / period), for integer turns."""
        angles = (turns % period).cast(F64) * (-2 * math.pi / period)
        return cls(angles.map("cos"), angles.map("sin"))

    @property
    def imaginary(self) -> Tensor:
        return self._imaginary or full(self.real.b, self.real.shape, 0, F64)

    def each(self, change: Callable[[Tensor], Tensor]) -> "_Complex":
        return _Complex(change(self.real), self._imaginary and change(self._imaginary))

    def conjugate(self) -> "_Complex":
        return _Complex(self.real, self._imaginary and -self._imaginary)

    def times(
        self, other: "_Complex", multiply: Callable[[Tensor, Tensor], Tensor] = Tensor.__mul__
    ) -> "_Complex":
        real, imaginary = multiply(self.real, other.real), multiply(self.real, other.imaginary)
        if self._imaginary is not None:
            real -= multiply(self._imaginary, other.imaginary)
            imaginary += multiply(self._imaginary, other.real)
        return _Complex(real, imaginary)

    def fitted(self, length: int) -> "_Complex":
        """Cut, or padded with zeros, along the last axis."""
        zeros = (0,) * self.real.rank
        high = *zeros[1:], dims.maximum(length - self.real.shape[-1], 0)
        return self.each(lambda x: x.via(views.pad, zeros, high).run(-1, 0, length))

    def pairs(self) -> Tensor:
        return stack([self.real, self.imaginary], -1)


def _transform(x: _Complex, length: int) -> _Complex:
    """Along the last axis: by a matrix, by Cooley and Tukey's split, or by Bluestein's chirp."""
    b, batch = x.real.b, x.real.shape[:-1]
    if length <= _MAX_DIRECT_LENGTH:
        matrix = _Complex.of_turns(arange(b, length)[:, None] * arange(b, length), length)
        return x.times(matrix, Tensor.__matmul__)
    if (rows := max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)) > 1:
        columns = length // rows
        inner = _transform(x.each(lambda y: y.reshape(*batch, rows, columns).move(-1, -2)), rows)
        twiddles = _Complex.of_turns(arange(b, columns)[:, None] * arange(b, rows), length)
        outer = _transform(inner.times(twiddles).each(lambda y: y.move(-1, -2)), columns)
        return outer.each(lambda y: y.move(-1, -2).reshape(*batch, length))
    padded = 1 << (2 * length - 2).bit_length()
    distance = (place := arange(b, padded)).min(padded - place)
    chirp = _Complex.of_turns(distance * distance, 2 * length)
    weighted = _transform(x.times(chirp.fitted(length)).fitted(padded), padded)
    product = weighted.times(_transform(chirp.conjugate(), padded))
    return _inverse(product, padded).fitted(length).times(chirp.fitted(length))


def _inverse(x: _Complex, length: int) -> _Complex:
    return _transform(x.conjugate(), length).conjugate().each(lambda y: y / length)


def _length(x: Tensor, given: Tensor | None, usual: Dim) -> int:
    what = "the length of a transform"
    (length,) = (x.b.fixed(usual, what),) if given is None else integers(given, what)
    if length < 1:
        raise x.b.error(f"{what} cannot be {length}")
    return length


@operator("DFT")
def dft(
    x: Tensor,
    dft_length: Tensor | None = None,
    axis: Tensor | int | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Tensor:
    chosen = integers(axis)[0] if isinstance(axis, Tensor) else -2 if axis is None else axis
    if (chosen := x.axis(chosen)) == x.rank - 1:
        raise x.b.error("the last axis holds the parts of complex numbers")
    signal, extent = _Complex.of_pairs(x.move(chosen, -2)), x.shape[chosen]
    length = _length(x, dft_length, 2 * (extent - 1) if inverse and onesided else extent)
    kept = length // 2 + 1 if onesided else length
    if not inverse:
        y = _transform(signal.fitted(length), length).fitted(kept).pairs()
    elif onesided:  # The missing half adds the same to the real part as its mirror image does.
        place = arange(x.b, length)
        counts = ((place > 0) & (place * 2 < length)).cast(F64) + 1
        doubled = signal.fitted(kept).fitted(length).each(lambda part: part * counts)
        y = _inverse(doubled, length).real[..., None]
    else:
        y = _inverse(signal.fitted(length), length).pairs()
    return y.move(-2, chosen).cast(x.dtype)


@operator("STFT")
def stft(
    x: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int,
) -> Tensor:
    length = _length(x, frame_length, x.shape[1] if window is None else window.shape[0])
    if (step := integers(frame_step, "the step")[0]) < 1:
        raise x.b.error(f"the step cannot be {step}")

    def frames(y: Tensor) -> Tensor:
        y = y.via(views.windows, (1, length), (1, step), (1, 1))[:, :, 0]
        return y if window is None else y * window.cast(F64)

    spectra = _transform(_Complex.of_pairs(x).each(frames), length)
    return spectra.fitted(length // 2 + 1 if onesided else length).pairs().cast(x.dtype)


@operator("MelWeightMatrix")
def mel_weight_matrix(*inputs: Tensor, output_datatype: int) -> Tensor:
    bands, length, rate, lowest, highest = (x.reshape().cast(F64) for x in inputs)
    b, count = bands.b, extent_of(inputs[0].reshape().cast(I64))
    low, high = ((hertz / 700).map("log1p") for hertz in (lowest, highest))
    hertz = (arange(b, count + 2, F64) * ((high - low) / (bands + 2)) + low).map("expm1") * 700
    edges = (length + 1) * hertz // rate
    left, centre, right = (edges.run(0, start, count) for start in range(3))
    bins = arange(b, extent_of(inputs[1].reshape().cast(I64) // 2 + 1), F64)[:, None]
    slopes = (bins < centre).where(
        (bins - left) / (centre - left), (right - bins) / (right - centre)
    )
    weights = bins.eq(centre).where(1, ((bins > left) & (bins < right)).where(slopes, 0))
    return weights.cast(dtype_for(output_datatype))
