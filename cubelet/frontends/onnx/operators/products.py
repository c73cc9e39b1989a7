"""Products of matrices, and their determinants."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import F64
from cubelet.dialects.ssa import contractions
from cubelet.frontends.onnx.loops import Round, iterate
from cubelet.frontends.onnx.registry import operator
from cubelet.frontends.onnx.tensor import Tensor, arange, full


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@operator("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    def scaled(x: Tensor, factor: float) -> Tensor:
        return x if factor == 1 else x * factor

    a = a.move(-1, -2) if transA and a.rank > 1 else a
    y = a @ b.permute(*((1, 0) if transB else (0, 1)))
    has_fractions = not a.dtype.is_float and (alpha % 1 or beta % 1)
    y = scaled(y.cast(F64) if has_fractions else y.widen(), alpha)
    if c is not None and beta != 0:
        y += scaled(c.cast(y.dtype), beta).broadcast_to(y.shape)
    return y.cast(a.dtype)


@operator("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    b = operands[0].b
    inputs, output = contractions.parse(equation, [x.rank for x in operands])
    extents = contractions.extents_of(b, inputs, [x.shape for x in operands])
    return Tensor(b, contractions.contract(b, [x.value for x in operands], inputs, output, extents))


@operator("Det", wide=True)
def determinant(x: Tensor) -> Tensor:
    """By Gaussian elimination, with partial pivoting."""
    b, count, size = x.b, dims.product(x.shape[:-2]), x.b.unify(*x.shape[-2:])
    matrices, rows = arange(b, count)[:, None], arange(b, size)

    def eliminate(step: Dim, carried: list[Tensor]) -> Round:
        rest, product = carried
        candidates = (rows >= step).where(abs(rest.move(2, 0).at(step)), -1)
        best = candidates.apply("arg_reduce", kind="max", axis=1)
        swapped = rows.eq(step).where(best[:, None], rows.eq(best[:, None]).where(step, rows))
        rest = rest.gather(matrices, swapped)
        row, column = rest.run(1, step, 1), rest.run(2, step, 1)
        pivot = row.run(2, step, 1)
        factors = ((rows[:, None] > step) & pivot.ne(0)).where(column / pivot, 0)
        product *= pivot.flatten()
        return Round([rest - factors * row, best.eq(step).where(product, -product)])

    initial = [x.reshape(count, size, size), full(b, (count,), 1, x.dtype)]
    return iterate(b, initial, eliminate, size)[0][1].reshape(*x.shape[:-2])
