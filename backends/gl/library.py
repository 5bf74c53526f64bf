"""The functions under glsl/, and how code that is written for any type `T` gets a type."""

import re
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent / "glsl"
_FILES = {
    "bool": [],
    "int": ["integer"],
    "uint": ["integer"],
    "int64_t": ["integer"],
    "uint64_t": ["integer"],
    "float": ["float", "real"],
    "double": ["double", "real"],
}

# GLSL has these for float alone. Ours for double have other names, so as not to hide them.
_FLOAT_ONLY = "exp exp2 log log2 pow sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_STAND_INS = {name: f"{name}_f64" for name in _FLOAT_ONLY.split()}

# U is the unsigned type of T's width, and T4 a vector of four T. DIGITS counts significant bits.
_WORDS = {
    "bool": {},
    "int": {"U": "uint", "T4": "ivec4", "DIGITS": "32"},
    "uint": {"U": "uint", "T4": "uvec4", "DIGITS": "32"},
    "int64_t": {"U": "uint64_t", "T4": "i64vec4", "DIGITS": "64"},
    "uint64_t": {"U": "uint64_t", "T4": "u64vec4", "DIGITS": "64"},
    "float": {"T4": "vec4", "DIGITS": "24"},
    "double": {"T4": "dvec4", "DIGITS": "53", **_STAND_INS},
}

_COMMENT = re.compile(r"//.*")
_COMMENT_OR_WORD = re.compile(r"//.*|\d[\d.]*e[-+]?\d+|\d+\.\d+|\w+")
_FLOAT_LITERAL = re.compile(r"\d+\.\d+(e[-+]?\d+)?")
_CALL = re.compile(r"(\w+)\(")
_DEFINITION = re.compile(r"(?:^//.*\n)*^\w+ (\w+)\(.*\{\n(?:.*\n)*?\}\n", re.MULTILINE)


def read(name: str) -> str:
    return (_FOLDER / f"{name}.glsl").read_text(encoding="utf-8")


def specialise(code: str, type_: str) -> str:
    """The code with `type_` for `T`. For double, its literals and built-ins become double too."""
    words = _WORDS[type_] | {"T": type_}

    def replace(match: re.Match[str]) -> str:
        if type_ == "double" and _FLOAT_LITERAL.fullmatch(match[0]):
            return match[0] + "LF"
        return words.get(match[0], match[0])

    return _COMMENT_OR_WORD.sub(replace, code)


@cache
def _functions(type_: str) -> dict[str, str]:
    code = specialise("".join(map(read, _FILES[type_])), type_)
    return {match[1]: match[0] for match in _DEFINITION.finditer(code)}


def definitions(code: str, type_: str) -> list[str]:
    """The functions that specialised code needs, each after those that it calls."""
    functions = _functions(type_)
    needed: dict[str, None] = {}
    for name in _CALL.findall(_COMMENT.sub("", code)):
        if name in functions:
            body = functions[name].partition("{\n")[2]
            needed |= dict.fromkeys([*definitions(body, type_), functions[name]])
    return list(needed)
