"""ONNX in and out. Importing this package does not import onnx, which is an optional extra.

- `exporter` writes a graph as a model, and `adapter` runs such models on any runtime.
- `importer` reads a user's model as graphs, and `cutting` makes a model of some of its nodes.
- `bundle` is the folder of models and inputs that `conformance export` writes.
"""

from .adapter import OnnxBackend
from .models import to_onnx

__all__ = ["OnnxBackend", "to_onnx"]
