"""What the importer, the exporter and the callers of its models agree on."""

DEFAULT_OPSET = 23  # the first with Attention, RMSNormalization and RotaryEmbedding
OLDEST_OPSET = 18  # before it, many operators take as attributes what are now inputs
SIZE_PREFIX = "size_"  # a size that comes with each call is an int64 input of shape [1]

_SAME_NAME = """
    Abs Sign Floor Ceil Reciprocal Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh
    Acosh Atanh Erf IsNaN Relu Sigmoid Softplus Softsign Mish HardSwish Add Equal Less Greater Where
"""
# The operators that mean just what an op does, each with that op.
EQUIVALENTS = {
    **{name: name.lower() for name in _SAME_NAME.split()},
    "Neg": "negative",
    "Round": "rint",
    "Sub": "subtract",
    "Mul": "multiply",
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
}
