"""The three instruction sets, and the processors that use them."""

from typing import Literal

Family = Literal["rdna3", "rdna4", "cdna"]

# By the start of LLVM's name for a processor. tinygrad runs on no others.
FAMILIES: dict[str, Family] = {
    "gfx11": "rdna3",
    "gfx12": "rdna4",
    "gfx942": "cdna",
    "gfx950": "cdna",
}


def family_of(arch: str) -> Family:
    for prefix, family in FAMILIES.items():
        if arch.startswith(prefix):
            return family
    raise ValueError(f"{arch} is not RDNA3, RDNA4, CDNA3 or CDNA4")
