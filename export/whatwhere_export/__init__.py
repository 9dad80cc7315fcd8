"""Trained modules to ONNX."""
