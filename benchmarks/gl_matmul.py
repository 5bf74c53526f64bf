"""The gl backend's matmul against the plainest shader.

python benchmarks/gl_matmul.py
"""

import statistics
import time

import numpy as np

from conformance import Graph, op, tensor
from conformance.backends.gl import GLBackend
from conformance.backends.gl.context import open_context

SIZE = 256
ROUNDS = 50

PLAIN = f"""#version 430
layout(local_size_x = 16, local_size_y = 16) in;
layout(std430, binding = 0) restrict writeonly buffer C {{ float c[]; }};
layout(std430, binding = 1) restrict readonly buffer A {{ float a[]; }};
layout(std430, binding = 2) restrict readonly buffer B {{ float b[]; }};
const uint N = {SIZE}u;

void main() {{
    uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    float sum = 0.0;
    for (uint k = 0u; k < N; k++) sum += a[row * N + k] * b[k * N + column];
    c[row * N + column] = sum;
}}
"""


class PlainMatmul:
    """One invocation for each output element, timed as the backend times its own kernels."""

    def __init__(self):
        self.context, _ = open_context()
        self.program = self.context.compute_shader(PLAIN)
        self.buffers = [self.context.buffer(reserve=4 * SIZE * SIZE) for _ in range(3)]
        self.seconds = 0.0

    def __call__(self, a, b):
        self.buffers[1].write(a)
        self.buffers[2].write(b)
        self.context.finish()
        start = time.perf_counter()
        for binding, buffer in enumerate(self.buffers):
            buffer.bind_to_storage_buffer(binding)
        self.program.run(SIZE // 16, SIZE // 16)
        self.context.memory_barrier()
        self.context.finish()
        self.seconds = time.perf_counter() - start
        return np.frombuffer(self.buffers[0].read(), np.float32).reshape(SIZE, SIZE)


def compare_shaders(backend, graph, a, b):
    kernels = {"one thread per element": PlainMatmul(), "gl": backend.compile(graph)}
    times = {name: [] for name in kernels}
    for _ in range(ROUNDS):  # in turns, so that both meet the same noise
        for name, kernel in kernels.items():
            np.testing.assert_array_equal(kernel(a, b), a @ b)
            times[name].append(kernel.seconds)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    print(f"\nfloat32 matmul at {SIZE}, without transfers, median of {ROUNDS}")
    for name, seconds in medians.items():
        print(f"  {name:24}{seconds * 1e3:9.2f} ms{2 * SIZE**3 / seconds / 1e9:9.1f} GFLOP/s")
    print(f"  gl is {medians['one thread per element'] / medians['gl']:.1f} times as fast")


def main():
    backend = GLBackend()
    capabilities = backend.probe()
    print(f"{capabilities.device}, {capabilities.driver}")
    graph = Graph(op("matmul", *(tensor(i, (SIZE, SIZE), "float32") for i in range(2))))
    a, b = np.random.default_rng(0).integers(-8, 9, (2, SIZE, SIZE)).astype(np.float32)
    compare_shaders(backend, graph, a, b)


if __name__ == "__main__":
    main()
