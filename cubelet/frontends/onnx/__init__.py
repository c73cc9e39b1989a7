"""ONNX models: their import into `ssa`, and the sessions that run them."""
