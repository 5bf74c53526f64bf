"""`ctypes`, after a change that drops its renderer's native square root."""

from pathlib import Path

from conformance.backends.tinygrad.ctypes import CtypesBackend


class Backend(CtypesBackend):
    sources = (*CtypesBackend.sources, Path(__file__))

    def register_device(self):
        super().register_device()
        from conformance.backends.tinygrad.ops_ctypes import CtypesRenderer

        native = CtypesRenderer.code_for_op.items()
        CtypesRenderer.code_for_op = {op: code for op, code in native if op.name != "SQRT"}
