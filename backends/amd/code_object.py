"""Reads the ELF files that LLVM writes for AMD kernels."""

import struct
from dataclasses import dataclass
from functools import cache, lru_cache

from elftools.elf.structs import ELFStructs


@cache
def _layouts() -> ELFStructs:
    """pyelftools' `ELFFile` builds these anew for each file, which takes longer than reading it."""
    layouts = ELFStructs(little_endian=True, elfclass=64)
    layouts.create_basic_structs()
    layouts.create_advanced_structs()
    return layouts


@lru_cache(maxsize=256)  # a kernel's code and its descriptor are asked for separately
def sections(elf: bytes) -> dict[str, bytes]:
    """The contents of a 64-bit little-endian ELF file's sections, by name."""
    if not elf.startswith(b"\x7fELF\x02\x01"):
        raise ValueError("the compiler's output is not a 64-bit little-endian ELF file")
    file = _layouts().Elf_Ehdr.parse(elf)
    starts = range(file.e_shoff, file.e_shoff + file.e_shnum * file.e_shentsize, file.e_shentsize)
    headers = [_layouts().Elf_Shdr.parse(elf[start:]) for start in starts]
    contents = [elf[header.sh_offset :][: header.sh_size] for header in headers]
    names = contents[file.e_shstrndx]
    return {
        names[header.sh_name :].partition(b"\0")[0].decode(): content
        for header, content in zip(headers, contents, strict=True)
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
