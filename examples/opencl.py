"""A complete adapter on a third-party runtime: every op as OpenCL C, through PyOpenCL.

    conformance run -b examples/opencl.py:OpenCL

It takes the first device, or the one that PYOPENCL_CTX names. It aims to be short, not fast: each
node is one kernel, shapes are arguments so that few kernels are built, and data is moved by a
gather whose indices NumPy works out. Every value is computed on the device.
"""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from conformance import Capabilities, Graph, Unavailable, constant, op

C_TYPES = {
    **{"int8": "char", "int16": "short", "int32": "int", "int64": "long"},
    **{"uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong"},
    **{"bool": "uchar", "float32": "float", "float64": "double"},
}
GROUP = 64

# Expressions of the operands x, y and z. T is the type of the last operand, and R the result's.
BUILT_IN = """floor ceil trunc rint sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p erf sin cos
    tan asin acos atan sinh cosh tanh asinh acosh atanh isnan isinf isfinite signbit"""
OPERATORS = {
    **{"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">"},
    **{"greater_equal": ">=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}
ANY_DTYPE = {
    **{name: f"x {symbol} y" for name, symbol in OPERATORS.items()},
    "logical_not": "x == 0",
    "logical_and": "x != 0 && y != 0",
    "logical_or": "x != 0 || y != 0",
    "logical_xor": "(x != 0) != (y != 0)",
    "minimum": "x < y || x != x ? x : y",
    "maximum": "x > y || x != x ? x : y",
    "sign": "x != x ? x : (x > 0) - (x < 0)",
    "where": "x ? y : z",
    "cast": "x",
    "bitcast": "((union { T from; R to; }){ x }).to",
}
ON_FLOATS = ANY_DTYPE | {
    **{name: f"{name}(x)" for name in BUILT_IN.split()},
    **{name: f"{name}(x, y)" for name in ("fmod", "copysign", "atan2", "hypot")},
    **{"add": "x + y", "subtract": "x - y", "multiply": "x * y", "divide": "x / y"},
    **{"negative": "-x", "abs": "fabs(x)", "reciprocal": "1 / x", "power": "pow(x, y)"},
    "remainder": "modulo(x, y)",
    "floor_divide": "quotient(x, y)",
    "logaddexp": "x == y ? x + (T)M_LN2 : x != x || y != y ? x + y"
    " : fmax(x, y) + log1p(exp(-fabs(x - y)))",
    "elu": "x > 0 ? x : expm1(x)",
    "sigmoid": "1 / (1 + exp(-x))",
    "softplus": "fmax(x, 0) + log1p(exp(-fabs(x)))",
    "softsign": "x / (1 + fabs(x))",
    "leaky_relu": "x > 0 ? x : (T)0.01 * x",
    "gelu": "x / 2 * (1 + erf(x * (T)M_SQRT1_2))",
    # Without tanh, which may stop an ULP short of -1 and leave an error as large as x is.
    "gelu_tanh": "x / (1 + exp((T)-1.5957691216057308 * (x + (T)0.044715 * x * x * x)))",
}
# Signed overflow is undefined in OpenCL C, so whatever may wrap is done in ulong.
ON_INTEGERS = ANY_DTYPE | {
    **{"add": "(ulong)x + y", "subtract": "(ulong)x - y", "multiply": "(ulong)x * y"},
    **{"negative": "-(ulong)x", "abs": "abs(x)", "bitwise_not": "~x", "power": "power(x, y)"},
    **{"left_shift": "(ulong)x << y", "right_shift": "x >> y", "fmod": "x % y"},
    "remainder": "x % y + (x % y != 0 && (x < 0) != (y < 0) ? y : 0)",
    "floor_divide": "x / y - (x % y != 0 && (x < 0) != (y < 0))",
}
FLOAT_FUNCTIONS = """
T modulo(T x, T y) {
    T r = fmod(x, y);
    return r == 0 ? copysign((T)0, y) : (r < 0) != (y < 0) ? r + y : r;
}
T quotient(T x, T y) {
    T r = fmod(x, y), q = rint((x - r) / y) - (r != 0 && (r < 0) != (y < 0));
    return y == 0 ? x / y : q == 0 ? copysign((T)0, x / y) : q;
}
"""
INTEGER_FUNCTIONS = """
T power(ulong x, ulong y) {
    ulong result = 1;
    for (; y; y >>= 1, x *= x) if (y & 1) result *= x;
    return result;
}
"""

# A reduction's first value, and the elementwise op that takes in each element.
REDUCTIONS = {
    **{"sum": ("0", "add"), "prod": ("1", "multiply"), "cumsum": ("0", "add")},
    **{"min": ("row[0]", "minimum"), "max": ("row[0]", "maximum")},
    **{"any": ("0", "logical_or"), "all": ("1", "logical_and")},
}

# Where each element comes from, given each operand's positions. Position 0 holds the fill value.
LAYOUT = {
    **{name: getattr(np, name) for name in ("transpose", "broadcast_to", "flip", "tile", "roll")},
    "contiguous": lambda x: x,
    "reshape": lambda x, shape: x.reshape(shape),
    "slice": lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
    "pad": lambda x, pad_width, value: np.pad(x, pad_width),
    "concatenate": lambda *xs, axis: np.concatenate(xs, axis),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "triu": np.triu,
    "tril": np.tril,
}


def scalar(value, like):
    return constant(value, like.dtype)


def mean(x, axis, keepdims, ddof=0):
    count = math.prod(x.shape[i] for i in axis) - ddof
    return op("divide", op("sum", x, axis=axis, keepdims=keepdims), scalar(count, x))


def centred(x, axis):
    return op("subtract", x, mean(x, axis, True))


def variance(x, axis, keepdims, ddof):
    deviation = centred(x, axis)
    return mean(op("multiply", deviation, deviation), axis, keepdims, ddof)


def rms_norm(x, axis, eps):
    power = mean(op("multiply", x, x), (axis,), True)
    return op("divide", x, op("sqrt", op("add", power, scalar(eps, x))))


def below_top(x, axis):
    return op("subtract", x, op("max", x, axis=axis, keepdims=True))


def sum_exp(x, axis):
    return op("sum", op("exp", x), axis=axis, keepdims=True)


def softmax(x, axis):
    return op("divide", op("exp", below_top(x, axis)), sum_exp(below_top(x, axis), axis))


def log_softmax(x, axis):
    return op("subtract", below_top(x, axis), op("log", sum_exp(below_top(x, axis), axis)))


def logsumexp(x, axis, keepdims):
    top = op("max", x, axis=axis, keepdims=True)
    top = op("where", op("isfinite", top), top, scalar(0, x))
    result = op("add", top, op("log", sum_exp(op("subtract", x, top), axis)))
    return op("reshape", result, shape=op("max", x, axis=axis, keepdims=keepdims).shape)


def clip(x, low, high):
    return op("minimum", op("maximum", x, low), high)


def hardsigmoid(x):
    line = op("add", op("divide", x, scalar(6, x)), scalar(0.5, x))
    return clip(line, scalar(0, x), scalar(1, x))


# Folding a graph over this table leaves only the ops that have a kernel.
PRIMITIVES = {*ON_FLOATS, *ON_INTEGERS, *REDUCTIONS, *LAYOUT, "argmin", "argmax", "matmul", "take"}
REWRITES = {name: partial(op, name) for name in PRIMITIVES} | {
    **{f.__name__: f for f in (mean, rms_norm, softmax, log_softmax, logsumexp, clip, hardsigmoid)},
    "constant": constant,
    "var": variance,
    "std": lambda x, **attrs: op("sqrt", variance(x, **attrs)),
    "layernorm": lambda x, axis, eps: rms_norm(centred(x, (axis,)), axis, eps),
    "matmul_wide": lambda *xs, dtype: op("matmul", *(op("cast", x, dtype=dtype) for x in xs)),
    "square": lambda x: op("multiply", x, x),
    "relu": lambda x: op("maximum", x, scalar(0, x)),
    "relu6": lambda x: clip(x, scalar(0, x), scalar(6, x)),
    "hardswish": lambda x: op("multiply", x, hardsigmoid(x)),
    "log_sigmoid": lambda x: op("negative", op("softplus", op("negative", x))),
    "silu": lambda x: op("multiply", x, op("sigmoid", x)),
    "mish": lambda x: op("multiply", x, op("tanh", op("softplus", x))),
}


class Tensor(NamedTuple):
    buffer: Any
    shape: tuple[int, ...]
    dtype: str


def positions(shape, start=0):
    return np.arange(start, start + math.prod(shape), dtype="int64").reshape(shape)


def expression(name, dtype):
    return (ON_FLOATS if dtype.startswith("float") else ON_INTEGERS)[name]


class OpenCL:
    def probe(self):
        try:
            import pyopencl as cl
        except ImportError:
            raise Unavailable("PyOpenCL is not installed", "pip install pyopencl") from None
        try:
            context = cl.create_some_context(interactive=False)
        except (cl.Error, RuntimeError) as error:
            raise Unavailable(
                f"no OpenCL device: {error}", "install a driver, such as PoCL"
            ) from None
        self.cl, self.queue = cl, cl.CommandQueue(context)
        self.build = cache(lambda source: cl.Program(context, source).build(["-w"]).run)
        device = context.devices[0]
        return Capabilities(
            device=device.name,
            driver=f"{device.platform.name} {device.driver_version}",
            versions={"pyopencl": cl.VERSION_TEXT},
            kind="software" if device.type & cl.device_type.CPU else "hardware",
            ops=REWRITES.keys() - {"constant"},
            dtypes=C_TYPES.keys() - (set() if device.double_fp_config else {"float64"}),
        )

    def compile(self, graph):
        return Kernel(self, Graph(graph.fold(REWRITES, graph.inputs)))


class Kernel:
    def __init__(self, backend, graph):
        self.cl, self.queue, self.build = backend.cl, backend.queue, backend.build
        self.graph = graph
        self.listings = {}

    def __call__(self, *inputs):
        values = {}
        for node in self.graph.nodes:
            if node.op == "input":
                values[node] = self.upload(inputs[node.attrs["index"]])
            elif node.op == "constant":
                values[node] = self.upload(np.array(node.attrs["value"], node.dtype))
            elif node.size == 0:
                values[node] = self.allocate(node.shape, node.dtype)
            else:
                values[node] = self.method_for(node.op)(node, *map(values.get, node.args))
        output = np.empty(self.graph.output.shape, self.graph.output.dtype)
        if output.size:
            self.cl.enqueue_copy(self.queue, output.reshape(-1), values[self.graph.output].buffer)
        return output

    def method_for(self, name):
        if name in REDUCTIONS or name in ("argmin", "argmax"):
            return self.reduce
        if name in LAYOUT:
            return self.move
        return {"matmul": self.matmul, "take": self.take}.get(name, self.elementwise)

    def elementwise(self, node, *args):
        args = [self.spread(arg, node.shape) for arg in args]
        body = "".join(
            f"{C_TYPES[arg.dtype]} {name} = in{i}[i]; "
            for i, (name, arg) in enumerate(zip("xyz", args, strict=False))
        )
        value = expression(node.op, args[-1].dtype)
        if node.dtype == "bool":
            value = "!x" if node.op == "bitwise_not" else f"({value}) != 0"
        return self.launch(node, f"{body}out[i] = {value};", args)

    def reduce(self, node, x):
        """One work item for each row, once the reduced axes have been moved to the end."""
        axes = np.atleast_1d(node.attrs["axis"]).astype(int).tolist()
        last = range(-len(axes), 0)
        rows = self.gather(x, np.moveaxis(positions(x.shape), axes, last))
        length = math.prod(x.shape[axis] for axis in axes)
        if node.op in ("argmin", "argmax"):
            better = f"row[k] {'<' if node.op == 'argmin' else '>'} row[best] || row[k] != row[k]"
            body = f"""global const T *row = in0 + i * n0; int best = 0;
    for (int k = 1; k < n0 && row[best] == row[best]; k++) if ({better}) best = k;
    out[i] = best;"""
            return self.launch(node, body, [rows], [length])
        first, combine = REDUCTIONS[node.op]
        running = node.op == "cumsum"
        body = f"""global const T *row = in0 + i * n0; T x = {first};
    for (long k = 0; k < n0; k++) {{
        T y = row[k]; x = {expression(combine, x.dtype)};{" out[i * n0 + k] = x;" * running}
    }}{" out[i] = x;" * (not running)}"""
        result = self.launch(node, body, [rows], [length], node.size // (length if running else 1))
        if running:
            return self.gather(result, np.moveaxis(positions(rows.shape), last, axes))
        return result

    def matmul(self, node, a, b):
        a = a if len(a.shape) > 1 else a._replace(shape=(1, *a.shape))
        b = b if len(b.shape) > 1 else b._replace(shape=(*b.shape, 1))
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (self.spread(x, batch + x.shape[-2:]) for x in (a, b))
        body = f"""T total = 0;
    for (long k = 0; k < n1; k++) {{
        T x = in0[i / n2 * n1 + k], y = in1[(i / n2 / n0 * n1 + k) * n2 + i % n2];
        y = {expression("multiply", a.dtype)}; x = total; total = {expression("add", a.dtype)};
    }}
    out[i] = total;"""
        return self.launch(node, body, [a, b], [a.shape[-2], *b.shape[-2:]])

    def take(self, node, x, indices):
        axis = node.attrs["axis"]
        sizes = [x.shape[axis], math.prod(indices.shape), math.prod(x.shape[axis + 1 :])]
        body = "out[i] = in0[(i / n2 / n1 * n0 + in1[i / n2 % n1]) * n2 + i % n2];"
        return self.launch(node, body, [x, indices], sizes)

    def move(self, node, *args):
        """Put the fill value and the operands end to end, and gather from that."""
        parts = [self.upload(np.array(node.attrs.get("value", 0), node.dtype)), *args]
        starts = np.cumsum([0, *(math.prod(part.shape) for part in parts)]).tolist()
        joined, width = self.allocate((starts[-1],), node.dtype), np.dtype(node.dtype).itemsize
        for part, start, end in zip(parts, starts, starts[1:], strict=False):
            if end > start:
                span = {"byte_count": (end - start) * width, "dst_offset": start * width}
                self.cl.enqueue_copy(self.queue, joined.buffer, part.buffer, **span)
        sources = map(positions, [arg.shape for arg in args], starts[1:])
        return self.gather(joined, LAYOUT[node.op](*sources, **node.attrs))

    def spread(self, x, shape):
        return x if x.shape == shape else self.gather(x, np.broadcast_to(positions(x.shape), shape))

    def gather(self, x, indices):
        indices = self.upload(np.asarray(indices))
        return self.launch(x._replace(shape=indices.shape), "out[i] = in1[in0[i]];", [indices, x])

    def launch(self, like, body, args, sizes=(), count=None):
        """Run `body` for each i below `count`, with in0, in1... and the sizes as n0, n1..."""
        out = self.allocate(like.shape, like.dtype)
        count = math.prod(like.shape) if count is None else count
        parameters = [f"global const {C_TYPES[x.dtype]} *in{i}" for i, x in enumerate(args)]
        parameters += [f"long n{i}" for i in range(len(sizes))]
        functions = FLOAT_FUNCTIONS if args[-1].dtype.startswith("float") else INTEGER_FUNCTIONS
        kernel = f"""typedef {C_TYPES[args[-1].dtype]} T; typedef {C_TYPES[like.dtype]} R;
kernel void run(global R *out, long count, {", ".join(parameters)}) {{
    long i = get_global_id(0);
    if (i >= count) return;
    {body}
}}"""
        if kernel not in self.listings.values():
            self.listings[f"kernel {len(self.listings) + 1}"] = kernel
        if count:
            types, _, rest = kernel.partition("\n")
            run = self.build(f"#pragma OPENCL FP_CONTRACT OFF\n{types}{functions}{rest}")
            values = [out.buffer, np.int64(count), *(x.buffer for x in args), *map(np.int64, sizes)]
            run(self.queue, (math.ceil(count / GROUP) * GROUP,), (GROUP,), *values)
        return out

    def allocate(self, shape, dtype):
        size = max(1, math.prod(shape) * np.dtype(dtype).itemsize)  # OpenCL has no empty buffer
        buffer = self.cl.Buffer(self.queue.context, self.cl.mem_flags.READ_WRITE, size)
        return Tensor(buffer, shape, dtype)

    def upload(self, array):
        tensor = self.allocate(array.shape, array.dtype.name)
        if array.size:
            self.cl.enqueue_copy(self.queue, tensor.buffer, np.ascontiguousarray(array))
        return tensor
