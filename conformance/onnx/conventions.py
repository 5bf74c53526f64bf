"""What the exporter and the callers of its models agree on."""

DEFAULT_OPSET = 23  # the first with Attention, RMSNormalization and RotaryEmbedding
OLDEST_OPSET = 18  # before it, many operators take as attributes what are now inputs
SIZE_PREFIX = "size_"  # a size that comes with each call is an int64 input of shape [1]
