"""The two ends of a run on a device that has no Python: `export`, and `-b recorded:DIR`."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec

from ..graph.case import Case
from ..graph.exceptions import Unsupported
from ..onnx import bundle
from ..onnx.adapter import FEATURES
from ..onnx.models import runnable
from ..results import Platform
from ..support.errors import UsageError
from ..support.folders import OutputFolder
from . import catalogue
from .options import Options
from .reference import Reference


def export(args: argparse.Namespace, opset: int) -> list[bundle.ExportedCase]:
    """Write the selected cases to `args.out`. Raises UsageError."""
    folder = OutputFolder(Path(args.out))
    # An earlier bundle is replaced, unless a device has left its outputs in it.
    earlier = [bundle.MANIFEST, *(path.name for path in folder.path.glob("test_*"))]
    folder.check(*earlier)
    selection = catalogue.select(args.patterns, args.level, args.cases, args.small)
    selection = selection.shard(*args.shard) if args.shard else selection
    catalogue.check_inputs(args.cases, selection)
    folder.remove(*earlier)

    exported = []
    for case in selection.cases:
        exported.append(entry := bundle.ExportedCase(case.id, case.graph.digest))
        calls = len(case.calls) or max(case.call_count, 1 + (case.id in selection.redrawn))
        try:
            for name, content in _files(case, calls, opset, entry):
                folder.write(f"{entry.folder}/{name}", content)
        except Unsupported as error:
            entry.unsupported = error.reason
    selected = args.patterns, args.level, args.small, args.shard
    release, digest = version("backend-conformance"), catalogue.digest(args.cases)
    manifest = bundle.Manifest(1, release, digest, opset, *selected, exported)
    folder.write(bundle.MANIFEST, msgspec.json.format(msgspec.json.encode(manifest), indent=1))
    return exported


def _files(
    case: Case, calls: int, opset: int, entry: bundle.ExportedCase
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. Notes the calls in `entry`. Raises Unsupported, at once."""
    from ..onnx.tensors import input_and_output_names, to_tensor  # onnx is an optional extra

    if missing := case.graph.features.difference(FEATURES):
        raise Unsupported(f"ONNX has no {' or '.join(sorted(missing))}")
    if any(call.reuse for call in case.calls):
        raise Unsupported("its calls share buffers, which files cannot")
    source, reference = runnable(case.graph, opset), Reference(case)
    input_names, output_names = input_and_output_names(source.model)
    yield "model.onnx", source.model
    for call in range(calls):
        inputs, sizes = reference.inputs(call), reference.sizes(call)
        entry.calls.append(bundle.call_digest(inputs, sizes))
        feed = source.feed(inputs, sizes)
        for number, name in enumerate(input_names):
            tensor = to_tensor(feed[name], name)
            yield f"{bundle.data_set(call)}/input_{number}.pb", tensor.SerializeToString()
        for number, answer in enumerate(reference.oracle(call).answers()):
            tensor = to_tensor(answer, output_names[source.outputs[number]])
            tensor.doc_string = bundle.REFERENCE_MARK
            yield f"{bundle.data_set(call)}/output_{number}.pb", tensor.SerializeToString()


def adopt_bundles(args: argparse.Namespace, options: Options) -> Options:
    """Check each bundle that is named with -b. Raises UsageError.

    The first gives the cases, unless `args` name some, and the platform, if only bundles are named.
    """
    names = [name for name in options.backends if name.startswith(bundle.PREFIX)]
    folders = [Path(name.removeprefix(bundle.PREFIX)).expanduser() for name in names]
    manifests = list(map(bundle.read_manifest, folders))
    for folder, manifest in zip(folders, manifests, strict=True):
        if manifest.catalogue != catalogue.digest(args.cases):
            raise UsageError(
                f"{folder} was exported from another catalogue, by version {manifest.version!r}. "
                "Judge it with that version and the same --cases files, or export it again."
            )
    if not names:
        return options
    manifest, device = manifests[0], bundle.read_device(folders[0])
    if args.level == "standard":  # the default
        args.level = manifest.level
    if not (args.patterns or args.small or args.shard):
        args.patterns, args.small, args.shard = manifest.patterns, manifest.small, manifest.shard
    if len(names) < len(options.backends):
        return options
    label = options.label or device.label or device.device
    platform = Platform(label=label, os=device.os, machine=device.machine, cpu=device.cpu)
    return replace(options, platform=platform)
