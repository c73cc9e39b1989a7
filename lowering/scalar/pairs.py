"""Numbers of about twice the precision, as unrounded sums of two floats."""

from dataclasses import dataclass

import numpy as np

from cubelet.lowering.scalar.values import Operand, Value, apply, mul_add, where


def split(x: Value) -> tuple[Value, Value]:
    """Two floats of half the precision that add up to x."""
    high = (x.bits & -1 << (x.format.fraction_bits + 2) // 2).view(x.dtype)
    return high, x - high


def exact_sum(x: Value, y: Operand) -> "Pair":
    total = x + y
    y_part = total - x
    return Pair(total, (x - (total - y_part)) + (y - y_part))


def ordered_sum(large: Operand, small: Value) -> "Pair":
    """`exact_sum` in half the steps, if the first operand is 0 or has the higher exponent."""
    total = small + large
    return Pair(total, (large - total) + small)


def exact_product(x: Value, y: Value) -> "Pair":
    product = x * y
    if x.has_fma:
        return Pair(product, mul_add(x, y, -product))
    (x_high, x_low), (y_high, y_low) = split(x), split(y)
    error = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low
    return Pair(product, error)


def _residual(total: Value, x: Value, y: Value) -> Value:
    """total - x * y, where the two nearly cancel."""
    if x.has_fma:
        return mul_add(-x, y, total)
    product = exact_product(x, y)
    return total - product.high - product.low


@dataclass(frozen=True)
class Pair:
    """`high + low`, where `low` is about as small as the last bit of `high`. Both are finite."""

    high: Value
    low: Value

    @staticmethod
    def constant(parts: tuple[float, float], like: Value) -> "Pair":
        """A number that is given as two f64, in the type of `like`."""
        high = float(np.asarray(parts[0], like.dtype.numpy))
        return Pair(like.like(high), like.like(parts[0] - high + parts[1]))

    def rounded(self) -> Value:
        return self.high + self.low

    def where(self, condition: Value, other: "Pair") -> "Pair":
        """This pair where the condition holds, and `other` elsewhere."""
        return Pair(where(condition, self.high, other.high), where(condition, self.low, other.low))

    def __neg__(self) -> "Pair":
        return Pair(-self.high, -self.low)

    def __add__(self, other: "Pair | Operand") -> "Pair":
        if isinstance(other, Pair):
            return Pair(self.high, self.low + other.low) + other.high
        total = exact_sum(self.high, other)
        return Pair(total.high, total.low + self.low)

    def __mul__(self, other: "Pair | Value") -> "Pair":
        if isinstance(other, Value):
            product = exact_product(self.high, other)
            return Pair(product.high, mul_add(self.low, other, product.low))
        product = self * other.high
        return Pair(product.high, mul_add(self.high, other.low, product.low))

    def __truediv__(self, other: "Pair") -> "Pair":
        quotient = self.high / other.high
        left = mul_add(-quotient, other.low, _residual(self.high, quotient, other.high) + self.low)
        return Pair(quotient, left / other.high)

    def sqrt(self) -> "Pair":
        """The root of a pair that is above 0."""
        root = apply("sqrt", self.high)
        return Pair(root, (_residual(self.high, root, root) + self.low) / (root + root))
