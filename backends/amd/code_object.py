"""Reads the ELF files that LLVM writes for AMD kernels."""

import struct
from dataclasses import dataclass


def sections(elf: bytes) -> dict[str, bytes]:
    """The contents of a 64-bit little-endian ELF file's sections, by name."""
    if not elf.startswith(b"\x7fELF\x02\x01"):
        raise ValueError("the compiler's output is not a 64-bit little-endian ELF file")
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", elf, 0x28)
    headers = [struct.unpack_from("<I20xQQ", elf, table + i * entry_size) for i in range(count)]
    names = headers[names_index][1]
    return {
        elf[names + name : elf.index(0, names + name)].decode(): elf[start : start + size]
        for name, start, size in headers
    }


@dataclass(frozen=True)
class Descriptor:
    """What a kernel asks of the hardware at launch: the parts of its AMDHSA kernel descriptor."""

    lds_bytes: int  # for each workgroup
    scratch_bytes: int  # for each lane
    float_mode: int  # rounding in the low four bits, and subnormals in the high four
    user_sgpr_count: int
    user_sgprs: int  # a bit for each pointer or size that is wanted in the first SGPRs
    group_ids: tuple[bool, ...]  # whether x, y and z are wanted in the SGPRs after those
    wave_size: int

    @classmethod
    def parse(cls, data: bytes) -> "Descriptor":
        lds, scratch, rsrc1, rsrc2, properties = struct.unpack_from("<II40xIIH", data)
        return cls(
            lds_bytes=lds,
            scratch_bytes=scratch,
            float_mode=rsrc1 >> 12 & 0xFF,
            user_sgpr_count=rsrc2 >> 1 & 0x1F,
            user_sgprs=properties & 0x7F,
            group_ids=tuple(bool(rsrc2 >> bit & 1) for bit in (7, 8, 9)),
            wave_size=32 if properties >> 10 & 1 else 64,
        )
