"""Check an ONNX model on backends, and name the first node that is wrong.

Each node is checked alone, on the reference's own inputs and the real weights. Then come short
windows of neighbouring nodes, and the whole model. The report and the exit status are as for `run`.
"""

import argparse
from pathlib import Path

from ..run import arguments
from ..support.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.onnx", help="the model")
    add(
        "-b",
        "--backend",
        action="append",
        required=True,
        help="a backend, named as for `conformance run`; may be repeated",
    )
    given = parser.add_mutually_exclusive_group().add_argument
    given(
        "--inputs",
        type=Path,
        metavar="FILE.npz",
        help="an array for each of the model's inputs, by name (default: plausible ones)",
    )
    given(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="the length of a named dimension; may be repeated (default: 1 for a batch, else 32)",
    )
    add(
        "--save-cases",
        type=Path,
        metavar="FILE.py",
        help="write the model's signatures, without its weights, to a new cases file",
    )
    arguments.add_jobs(parser)
    arguments.add_report(parser, "conformance-model")
    arguments.add_checking(parser)
    arguments.add_coverage(parser, 1)


def _size(text: str) -> tuple[str, int]:
    name, _, length = (part.strip() for part in text.rpartition("="))
    if not name or not length.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=N, as in sequence_length=128")
    return name, int(length)


def run(args: argparse.Namespace) -> int:
    arguments.limit_threads()
    from ..onnx.models import require_onnx_for_command

    require_onnx_for_command()
    if args.save_cases and args.save_cases.suffix != ".py":
        raise UsageError(f"a cases file is Python, so {args.save_cases} must end in .py")
    if args.save_cases and args.save_cases.exists():
        raise UsageError(f"{args.save_cases} exists already, and --save-cases does not overwrite")
    from ..networks.command import check_model
    from ..run.options import Options

    options = Options.from_arguments(args, kind="model")
    return check_model(args.file, args.inputs, dict(args.size), args.save_cases, options)
