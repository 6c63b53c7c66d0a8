"""Final models: fitting them, choosing among them and writing them as ONNX."""

from edgefs.export.choosing import choose
from edgefs.export.fitting import TooLargeError, fit
from edgefs.export.forms import Fitted

__all__ = ["Fitted", "TooLargeError", "choose", "fit"]
