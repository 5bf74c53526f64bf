"""What an adapter raises to tell the suite something."""


class Unavailable(Exception):
    """Raised by `probe` when the hardware or library is absent."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy


class Unsupported(Exception):
    """Raised by `compile` to decline a graph."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Violation(Exception):
    """Raised by a kernel that caught itself misbehaving: `Violation("memory", "wrote past...")`."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(message)
        self.check = check
        self.message = message
