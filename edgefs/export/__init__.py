"""Final models: fitting them, choosing among them and writing them as ONNX."""

from edgefs.export.choosing import choose
from edgefs.export.fitting import TooLargeError, fit, smallest
from edgefs.export.forms import Fitted
from edgefs.export.writing import to_onnx

__all__ = ["Fitted", "TooLargeError", "choose", "fit", "smallest", "to_onnx"]
