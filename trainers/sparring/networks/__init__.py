"""Network parts. Each has its torch form in `forward`, beside its gradient and its ONNX form.

At the sizes that ML-Agents uses, autograd's bookkeeping costs more than the arithmetic, so plain layers
have their `backward` written out. Tests hold it to autograd, which the other parts use.
"""
