"""An ONNX model as graphs of this project's ops."""
