"""The kinds of file that the tools and `load` tell apart."""


def is_model(path: str) -> bool:
    return path.lower().endswith(".onnx")
