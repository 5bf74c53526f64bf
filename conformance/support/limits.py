"""What a backend's process may use, unless the command line says otherwise."""

DEFAULT_TIMEOUT = 60.0  # seconds for one compile or one call
DEFAULT_MEMORY_GB = 4  # or half of the machine's memory, if that is less
