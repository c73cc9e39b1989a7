"""Each program in the form that suits a peer best, where that is not the NumPy code itself."""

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
    **dict.fromkeys(("matmul", "matvec", "skinny"), "y = MatMul(x0, x1)"),
    "transposed_add": "t = Transpose(x0)  y = Add(t, x1)",
    "stepped": """
        s0 = Constant<value_ints=[0, 0]>()  s1 = Constant<value_ints=[1, 1]>()
        ends = Constant<value_ints=[99999, 99999]>()  axes = Constant<value_ints=[0, 1]>()
        steps = Constant<value_ints=[2, 3]>()
        a = Slice(x0, s0, ends, axes, steps)  b = Slice(x0, s1, ends, axes, steps)
        y = Mul(a, b)""",
    "distances": """
        one = Constant<value_ints=[1]>()  two = Constant<value_ints=[2]>()  p = Unsqueeze(x0, one)
        d = Sub(p, x1)  y = ReduceL2<keepdims=0>(d, two)""",
    "normalize": "axes = Constant<value_ints=[1]>()  n = ReduceL2(x0, axes)  y = Div(x0, n)",
    "grey": """
        wide = Cast<to=6>(x0)  weights = Constant<value=int32[3]{77, 150, 29}>()
        s = MatMul(wide, weights)  d = Constant<value=int32{256}>()  q = Div(s, d)
        y = Cast<to=2>(q)""",
    "embed": """
        rows = Gather(x0, x1)  axes = Constant<value_ints=[1]>()
        y = ReduceSum<keepdims=0>(rows, axes)""",
    "standardize": """
        axes = Constant<value_ints=[0]>()  mean = ReduceMean(x0, axes)  c = Sub(x0, mean)
        s = Mul(c, c)  v = ReduceMean(s, axes)  d = Sqrt(v)  y = Div(c, d)""",
    "gram": "y = Gemm<transA=1>(x0, x0)",
    "running_sum": "axis = Constant<value_int=1>()  y = CumSum(x0, axis)",
}


def onnx_model(row, inputs):
    """The serialised model, which holds the row's weights."""
    import onnx

    count = len(inputs) - row.weights
    types = [{"float32": "float", "float64": "double"}.get(x.dtype.name, x.dtype) for x in inputs]
    parameters = ", ".join(f"{types[i]}{list(inputs[i].shape)} x{i}" for i in range(count))
    result = "int64[?]" if row.name == "kmeans" else f"{types[0]}[]"
    header = '<ir_version: 9, opset_import: ["": 20]>'
    text = f"{header} {row.name} ({parameters}) => ({result} y) {{ {ONNX[row.name]} }}"
    model = onnx.parser.parse_model(text)
    for i, weight in enumerate(inputs[count:], count):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"x{i}"))
    return model.SerializeToString()


def torch_form(row, compiled):
    import torch
    from torch.nn import functional

    def distances(points, others):
        if compiled:
            return ((points[:, None] - others[None]) ** 2).sum(-1).sqrt()
        return torch.cdist(points, others, compute_mode="donot_use_mm_for_euclid_dist")

    def grey(image):
        wide = image.int()
        return ((wide[..., 0] * 77 + wide[..., 1] * 150 + wide[..., 2] * 29) >> 8).byte()

    def standardize(x):
        centred = x - x.mean(0)
        return centred / (centred * centred).mean(0).sqrt()

    return {
        "chain": lambda x, y: torch.relu((x * y + 1.5) * x - y) * 0.5,
        "gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
        "softmax": lambda x: torch.softmax(x, -1),
        "layer_norm": lambda x, *affine: functional.layer_norm(x, x.shape[-1:], *affine),
        "kmeans": lambda x, c: torch.addmm((c * c).sum(1), x, c.T, alpha=-2).min(1).indices,
        "attention": lambda *qkv: functional.scaled_dot_product_attention(*(x[None] for x in qkv)),
        "distances": distances,
        "normalize": lambda points: points / torch.linalg.vector_norm(points, dim=1, keepdim=True),
        "grey": grey,
        "embed": lambda table, tokens: functional.embedding_bag(tokens, table, mode="sum"),
        "standardize": standardize,
        "running_sum": lambda x: x.cumsum(1),
    }.get(row.name, row.program)


def jax_form(row):
    import jax

    jax.config.update("jax_enable_x64", True)

    def layer_norm(x, scale, bias):
        centred = x - x.mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * scale + bias

    return {
        "chain": lambda x, y: jax.numpy.maximum((x * y + 1.5) * x - y, 0) * 0.5,
        "gelu": lambda x, bias: jax.nn.gelu(x + bias),
        "softmax": jax.nn.softmax,
        "layer_norm": layer_norm,
        "attention": lambda q, k, v: jax.nn.softmax(q @ k.swapaxes(1, 2) * 0.125) @ v,
        "distances": lambda p, q: jax.numpy.sqrt(((p[:, None] - q[None]) ** 2).sum(-1)),
        "normalize": lambda points: points / jax.numpy.linalg.norm(points, axis=1, keepdims=True),
        "standardize": lambda x: (x - x.mean(0)) / x.std(0),
        "running_sum": lambda x: x.cumsum(1),
    }.get(row.name, row.program)
