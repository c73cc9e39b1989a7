"""Graphs against transformers and ONNX Runtime."""
