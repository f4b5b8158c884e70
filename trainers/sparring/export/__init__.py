"""Writing a policy as the `.onnx` that Unity loads."""
