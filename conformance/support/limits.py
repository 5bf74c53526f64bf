"""The limits of a run. The command line can change those named DEFAULT."""

DEFAULT_TIMEOUT = 60.0  # seconds for one compile or one call
DEFAULT_MEMORY_GB = 4  # or half of the machine's memory, if that is less
# In any one tensor of a user's case or model. The oracle needs some 100 bytes for each element.
MAX_ELEMENTS = 2**27
DEFAULT_MIN_CHECKED = 0.5  # the share of its claimed cases that a backend must check
