"""Writing a policy as the `.onnx` that Unity loads."""

from typing import Literal, TypeAlias

ModelFormat: TypeAlias = Literal["standard", "legacy"]
"""Standard is for packages 2.0 to 4.x, and legacy for 1.x."""
