"""The limits of a run. The command line can change those named DEFAULT."""

DEFAULT_TIMEOUT = 60.0  # seconds for one compile or one call
DEFAULT_MEMORY_GB = 4  # or half of the machine's memory, if that is less
DEFAULT_MIN_CHECKED = 0.5  # the share of its claimed cases that a backend must check
