"""`recorded:DIR`: the outputs that a device left in a folder from `conformance export`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance import Capabilities, Graph, Kernel, Unsupported
from conformance.dtypes import Array
from conformance.onnx import OnnxBackend, bundle
from conformance.onnx.bundle import NotRun
from conformance.support.errors import UsageError
from conformance.support.textfiles import read_text

_BYTES_PER_ELEMENT = 11  # the most that protobuf takes, for a negative integer
_OTHER_BYTES = 2**16


class RecordedBackend:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).expanduser()

    def probe(self) -> Capabilities:
        device = bundle.read_device(self._folder)
        if not device.profile.replace("-", "").isalnum():
            raise UsageError(
                f"{bundle.DEVICE} may name a bundled profile; give a file by --profile"
            )
        self._cases: defaultdict[str, list[bundle.ExportedCase]] = defaultdict(list)
        for case in bundle.read_manifest(self._folder).cases:
            self._cases[case.graph].append(case)
        usual = OnnxBackend().capabilities(
            device.device,
            driver=device.driver,
            kind=device.kind,
            profile=device.profile,
            takes_onnx=False,
        )
        return replace(usual, versions=device.versions)  # and not this machine's onnx

    def compile(self, graph: Graph) -> Kernel:
        cases = self._cases[graph.digest]
        reasons = [case.unsupported or self._note(case, "unsupported.txt") for case in cases]
        if reasons and all(reasons):
            raise Unsupported(reasons[0])

        def kernel(*inputs: Array, **sizes: int) -> Any:
            outputs = self._outputs(graph, cases, bundle.call_digest(inputs, sizes))
            return tuple(outputs) if graph.returns_tuple else outputs[0]

        return kernel

    def _outputs(
        self, graph: Graph, cases: Sequence[bundle.ExportedCase], digest: str
    ) -> Sequence[Array]:
        """Several cases may have made the same call, and an answer to any of them will do."""
        reason = "the bundle does not hold this case"
        for case in (case for case in cases if digest in case.calls):
            if error := self._note(case, "error.txt"):
                raise RuntimeError(error)
            data_set = f"{case.folder}/{bundle.data_set(case.calls.index(digest))}"
            try:
                outputs = enumerate(graph.outputs)
                return [self._read(f"{data_set}/output_{n}.pb", y.size) for n, y in outputs]
            except NotRun as missing:
                reason = str(missing)
        raise NotRun(reason)

    def _note(self, case: bundle.ExportedCase, name: str) -> str:
        path = self._folder / case.folder / name
        if not path.is_file() or path.is_symlink():  # a link could put any file in the report
            return ""
        return read_text(path).strip()[:2000] or f"the device left an empty {name}"

    def _read(self, name: str, elements: int) -> Array:
        from onnx import TensorProto

        from conformance.onnx.tensors import to_array

        path = self._folder / name
        if not path.is_file():
            raise NotRun("the device left no output")
        try:
            if path.stat().st_size > _BYTES_PER_ELEMENT * elements + _OTHER_BYTES:
                raise ValueError("it is far too large")
            tensor = TensorProto.FromString(path.read_bytes())
            if tensor.external_data or tensor.data_type in (tensor.UNDEFINED, tensor.STRING):
                raise ValueError("it holds no numbers")
            array = to_array(tensor)
        except Exception as error:
            raise ValueError(f"{name} is damaged: {error}") from None
        if tensor.doc_string == bundle.REFERENCE_MARK:
            raise NotRun("the device did not replace the reference's output")
        return array
