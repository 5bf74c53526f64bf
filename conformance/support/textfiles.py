"""Reading text as editors and shells save it, and writing it without leaving half a file."""

import codecs
import contextlib
import secrets
from pathlib import Path

from .errors import UsageError

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: str | Path) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with no byte order mark and Unix line ends."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        # Windows reports a folder as a matter of permission.
        cause = "it is a folder" if Path(path).is_dir() else error.strerror
        raise UsageError(f"cannot read {path}: {cause}") from None
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UsageError(
            f"cannot read {path}: line {line} is not {encoding.upper()} text "
            f"(byte 0x{data[error.start]:02x}); save the file as UTF-8"
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # TOML and JSON begin with an ASCII character, which in unmarked UTF-16 has one zero byte.
    if data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if data[:1] == b"\0" else "utf-8"


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8, making the folder if need be. An earlier file stays until the write is whole."""
    target = Path(path)
    partial = target.parent / f".{secrets.token_hex(8)}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A backend's message may hold a lone surrogate, which must not cost the whole report.
        partial.write_bytes(text.encode("utf-8", "backslashreplace"))
        partial.replace(target)
    except FileExistsError:
        raise UsageError(f"cannot write {path}: {target.parent} is not a folder") from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
