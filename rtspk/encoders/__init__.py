"""Samples to statistics: the built-in networks, and ONNX encoders."""
