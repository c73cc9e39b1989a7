"""Each program in the form that suits a peer best, where that is not the NumPy code itself."""

from benchmarks.tensor import programs

ONNX = {
    "chain": """
        a = Constant<value_float=1.5>()  half = Constant<value_float=0.5>()
        p = Mul(x0, x1)  q = Add(p, a)  r = Mul(q, x0)  s = Sub(r, x1)  t = Relu(s)
        y = Mul(t, half)""",
    "gelu": 'a = Add(x0, x1)  y = Gelu<approximate="tanh">(a)',
    "softmax": "y = Softmax(x0)",
    "layer_norm": "y = LayerNormalization(x0, x1, x2)",
    "column_sum": "axes = Constant<value_ints=[0]>()  y = ReduceSum<keepdims=0>(x0, axes)",
    "stencil": """
        s11 = Constant<value_ints=[1, 1]>()  e11 = Constant<value_ints=[-1, -1]>()
        s01 = Constant<value_ints=[0, 1]>()  e01 = Constant<value_ints=[-2, -1]>()
        s21 = Constant<value_ints=[2, 1]>()  e21 = Constant<value_ints=[99999, -1]>()
        s10 = Constant<value_ints=[1, 0]>()  e10 = Constant<value_ints=[-1, -2]>()
        s12 = Constant<value_ints=[1, 2]>()  e12 = Constant<value_ints=[-1, 99999]>()
        a = Slice(x0, s11, e11)  b = Slice(x0, s01, e01)  c = Slice(x0, s21, e21)
        d = Slice(x0, s10, e10)  e = Slice(x0, s12, e12)
        total = Sum(a, b, c, d, e)  fifth = Constant<value_float=0.2>()  y = Mul(total, fifth)""",
    "kmeans": """
        axes = Constant<value_ints=[1]>()  norms = ReduceSumSquare<keepdims=0>(x1, axes)
        d = Gemm<alpha=-2.0, transB=1>(x0, x1, norms)  y = ArgMin<axis=1, keepdims=0>(d)""",
    "attention": """
        k = Transpose<perm=[0, 2, 1]>(x1)  s = MatMul(x0, k)  c = Constant<value_float=0.125>()
        t = Mul(s, c)  p = Softmax(t)  y = MatMul(p, x2)""",
    "matmul": "y = MatMul(x0, x1)",
}


def onnx_model(row, inputs):
    """The serialised model, which holds the row's weights."""
    import onnx

    count = len(inputs) - row.weights
    parameters = ", ".join(f"float{list(x.shape)} x{i}" for i, x in enumerate(inputs[:count]))
    result = "int64[?]" if row.name == "kmeans" else "float[]"
    header = '<ir_version: 9, opset_import: ["": 20]>'
    text = f"{header} {row.name} ({parameters}) => ({result} y) {{ {ONNX[row.name]} }}"
    model = onnx.parser.parse_model(text)
    for i, weight in enumerate(inputs[count:], count):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"x{i}"))
    return model.SerializeToString()


def torch_form(name):
    import torch
    from torch.nn import functional

    return {
        "chain": lambda x, y: torch.relu((x * y + 1.5) * x - y) * 0.5,
        "gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
        "softmax": lambda x: torch.softmax(x, -1),
        "layer_norm": lambda x, *affine: functional.layer_norm(x, x.shape[-1:], *affine),
        "kmeans": lambda x, c: torch.addmm((c * c).sum(1), x, c.T, alpha=-2).min(1).indices,
        "attention": lambda *qkv: functional.scaled_dot_product_attention(*(x[None] for x in qkv)),
    }.get(name, getattr(programs, name))


def jax_form(name):
    import jax

    def layer_norm(x, scale, bias):
        centred = x - x.mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * scale + bias

    return {
        "chain": lambda x, y: jax.numpy.maximum((x * y + 1.5) * x - y, 0) * 0.5,
        "gelu": lambda x, bias: jax.nn.gelu(x + bias),
        "softmax": jax.nn.softmax,
        "layer_norm": layer_norm,
        "attention": lambda q, k, v: jax.nn.softmax(q @ k.swapaxes(1, 2) * 0.125) @ v,
    }.get(name, getattr(programs, name))
