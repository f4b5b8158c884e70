"""Neural networks. Each layer is defined once, in `forward`, with its ONNX form beside it in `export`."""
