"""An ONNX model as graphs of this project's ops.

- A *value* is a named tensor of the model: an input, a weight or a node's result.
- A *rule* writes one ONNX operator in this project's ops. They are in `rules`.
- A *formula* is the graph that computes one value, with the names of the values that it reads.
- A *step* is one node and what became of it: imported, folded or not imported.

For `y = Gemm<transB = 1>(x, w, b)`, the formula of y is `add(matmul(a, transpose(b)), c)`, and it
reads x, w and b. Shapes are fixed, so `network.import_model` needs the model's inputs. It has the
oracle compute each value in turn, since the shapes of later nodes may depend on it.
"""
