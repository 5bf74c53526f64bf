"""The ops and dtypes of the first release. These lists never change.

They are what an adapter claims when it lists none, so that an old adapter is never failed for
something newer than itself.
"""

_OPS = """
    negative abs sign square bitwise_not floor ceil trunc rint reciprocal sqrt rsqrt cbrt exp exp2
    expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf
    isnan isinf isfinite signbit logical_not relu relu6 leaky_relu elu sigmoid log_sigmoid silu
    gelu gelu_tanh softplus softsign mish hardsigmoid hardswish add subtract multiply divide
    floor_divide remainder fmod power copysign logaddexp atan2 hypot minimum maximum equal
    not_equal less less_equal greater greater_equal logical_and logical_or logical_xor bitwise_and
    bitwise_or bitwise_xor left_shift right_shift where clip sum prod min max mean var std any all
    argmin argmax cumsum logsumexp matmul matmul_wide softmax log_softmax layernorm rms_norm cast
    bitcast contiguous reshape transpose broadcast_to slice flip pad concatenate stack tile roll
    take triu tril
"""
_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"

FIRST_OPS = frozenset(_OPS.split())
FIRST_DTYPES = frozenset(_DTYPES.split())
