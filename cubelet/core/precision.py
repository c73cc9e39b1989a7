"""The `precision` option: what a product of floats may do for speed."""

from cubelet.core.errors import ArgumentError

PRECISIONS = {
    "f32": "any method that keeps the accuracy of f32",
    "fma": "only multiply-adds, never AMX's tiles",
    "bf16": "factors may be rounded to bf16",
}


def check_precision(precision: str) -> None:
    if not isinstance(precision, str) or precision not in PRECISIONS:
        choices = "; ".join(f"{name!r}: {meaning}" for name, meaning in PRECISIONS.items())
        raise ArgumentError(f"there is no precision {precision!r}", remedy=f"Choose {choices}.")
