"""Write cases as ONNX models with their inputs, to run on a device that has no Python.

The layout is that of ONNX's own test data. The device replaces each output_N.pb with its own answer
and adds a device.json. Then `conformance run -b recorded:DIR` judges the answers.
"""

import argparse
from collections import Counter

from ..run import arguments
from ..support.errors import ExitStatus, UsageError
from ..support.text import counted, cut, one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser)
    arguments.add_shard(parser)
    add = parser.add_argument
    add("--out", type=arguments.path, required=True, metavar="DIR", help="the folder to write")
    add("--opset", type=int, metavar="N", help="ONNX's operator set, from 18 (default: 23)")


def run(args: argparse.Namespace) -> int:
    arguments.limit_threads()
    from ..onnx.models import require_onnx_for_command

    require_onnx_for_command()
    from ..onnx.exporter import chosen_opset
    from ..run.bundles import export

    if not args.out:
        raise UsageError("--out needs a folder's name")
    try:
        opset = chosen_opset(args.opset)
    except ValueError as error:
        raise UsageError(str(error)) from None
    cases = export(args, opset)
    left_out = Counter(case.unsupported for case in cases if case.unsupported)
    written = len(cases) - left_out.total()
    print(one_line(f"Wrote {written:,} of {counted(len(cases), 'case')} to {args.out}."))
    if left_out:
        reason = one_line(cut(left_out.most_common(1)[0][0]))
        print(f"Opset {opset} cannot express the others. Most often: {reason}")
    return ExitStatus.CONFORMS if written else ExitStatus.NOT_CHECKED
