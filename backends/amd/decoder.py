"""tinygrad's instruction decoder, which is under test. No other module touches it."""

from enum import Enum
from functools import cache
from typing import Any

from tinygrad.renderer.amd import decode_inst
from tinygrad.renderer.amd.dsl import FixedBitField, Reg

from .targets import Family

LONGEST = 16  # bytes in an instruction


class Decoded:
    """The first instruction in some machine code, as tinygrad sees it."""

    def __init__(self, code: bytes, family: Family) -> None:
        decoded = decode_inst(code, family)
        self._format = type(decoded)
        self._values = {name: getattr(decoded, name) for name in _field_names(decoded.__class__)}
        self.size: int = decoded.size()
        self.encoding: str = self._format.__name__  # such as VOP3 or VOP2_SDWA

    def numbers(self) -> dict[str, int]:
        """Each field's value. A register is its number as a source operand: v0 is 256."""
        return {name: _number(value) for name, value in self._values.items()}

    def mnemonic(self, field: str = "op") -> str:
        return str(self._values[field].name.lower())

    def rebuild(self) -> bytes:
        """Encode a new instruction from the fields, without the bytes that they came from."""
        return bytes(self._format(**self._values).to_bytes())


@cache
def _field_names(format_: Any) -> list[str]:
    return [name for name, field in format_._fields if not isinstance(field, FixedBitField)]


def _number(value: Any) -> int:
    if isinstance(value, Reg):
        return int(value.offset)
    return int(value.value if isinstance(value, Enum) else value)
