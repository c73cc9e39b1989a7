"""The functions, attributes and methods that every kernel can use. Importing registers them."""

from cubelet.frontends.kernel.library import (
    complex_numbers,
    conversions,
    cube,
    mathematics,
    matrix,
    python,
    reductions,
    views,
)
