"""`jax[:PLATFORM]`: JAX, with every graph compiled by XLA under `jit`."""

import os

from conformance import Capabilities, Graph, Kernel, Unavailable
from conformance.dtypes import DTYPES, FLOAT8

from . import require

_CPU_DEVICES = 4


class JaxBackend:
    def __init__(self, platform: str = "cpu") -> None:
        self._platform = platform.lower()

    def probe(self) -> Capabilities:
        # The suite has a process on each core, and the first would take most of a GPU's memory.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = require("jax", "jax", oldest="0.4.38")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_num_cpu_devices", _CPU_DEVICES)
        # Else GPUs and TPUs round the operands of a float32 product to 10 bits or fewer.
        jax.config.update("jax_default_matmul_precision", "highest")
        try:
            self._devices = devices = jax.devices(self._platform)
        except RuntimeError as error:
            reason = f"JAX cannot use {self._platform!r}: {error}"
            raise Unavailable(
                reason, "install its plugin, as in pip install 'jax[cuda]'"
            ) from error
        from .jax_ops import TABLE

        several = len(devices) > 1
        return Capabilities(
            device=f"{len(devices)} x {devices[0].device_kind}",
            compiler="XLA",
            versions={"jax": jax.__version__, "jaxlib": require("jaxlib", "jax").__version__},
            kind="software" if self._platform == "cpu" else "hardware",
            profile="strict-ftz",  # XLA flushes subnormals
            deviations=["jax.toml"],
            ops=TABLE.keys() - {"constant"},
            dtypes=(*DTYPES, *FLOAT8),
            may_decline=True,
            features=(
                "outputs",
                "updates",
                "replay",
                "schedules",
                "gradients",
                *["devices"] * several,
            ),
        )

    def compile(self, graph: Graph) -> Kernel:
        from .jax_program import Program

        return Program(graph, self._devices)
