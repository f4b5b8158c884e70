"""Network parts. Each has its torch form in `forward` and its ONNX form in `export`."""
