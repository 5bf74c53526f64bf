"""`jax[:PLATFORM]`: JAX, with every graph compiled by XLA under `jit`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance import Capabilities, Graph, Kernel, Profile, Unavailable
from conformance.dtypes import DTYPES, FLOAT8

from . import option_value, require

_CPU_DEVICES = 4


class JaxBackend:
    """An option is one of JAX's, named `jax_...`, or one of the compiler's, named `xla_...`."""

    def __init__(self, platform: str = "cpu") -> None:
        self._platform = platform.lower()
        self.configure({}, None)

    def configure(self, options: Mapping[str, str], profile: Profile | None) -> None:
        for name in options:
            if not name.startswith(("jax_", "xla_")):
                raise ValueError(f"{name!r} starts with neither jax_ nor xla_")
        values = {name: option_value(text) for name, text in options.items()}
        self._compiler_options = {k: v for k, v in values.items() if k.startswith("xla_")}
        # By default GPUs and TPUs round the operands of a float32 product to 11 bits or fewer.
        precision = "tensorfloat32" if profile and profile.allows_tf32 else "highest"
        self._settings = {"jax_enable_x64": True, "jax_default_matmul_precision": precision}
        # Otherwise the listing of the generated code begins with a table of Python's stack frames.
        self._settings["jax_traceback_in_locations_limit"] = 0
        self._settings |= {k: v for k, v in values.items() if k.startswith("jax_")}

    def probe(self) -> Capabilities:
        # The suite has a process on each core, and the first would take most of a GPU's memory.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        flags = f"--xla_force_host_platform_device_count={_CPU_DEVICES}"
        os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"
        jax = require("jax", "jax", oldest="0.4.38")
        try:
            self._devices = devices = jax.devices(self._platform)
        except RuntimeError as error:
            reason = f"JAX cannot use {self._platform!r}: {error}"
            raise Unavailable(
                reason, "install its plugin, as in pip install 'jax[cuda]'"
            ) from error
        self._apply_options(jax)
        from .jax_ops import TABLE

        several = len(devices) > 1
        return Capabilities(
            device=f"{len(devices)} x {devices[0].device_kind}",
            driver="" if self._platform == "cpu" else devices[0].client.platform_version,
            compiler="XLA",
            versions={"jax": jax.__version__, "jaxlib": require("jaxlib", "jax").__version__},
            kind="software" if self._platform == "cpu" else "hardware",
            profile="strict-ftz",  # XLA flushes subnormals
            deviations=[Path(__file__).with_suffix(".toml")],
            ops=TABLE.keys() - {"constant"},
            dtypes=(*DTYPES, *FLOAT8),
            may_decline=True,
            features=(
                *("outputs", "updates", "sequences", "replay", "lazy", "schedules", "gradients"),
                *("large", *["devices"] * several),
            ),
        )

    def compile(self, graph: Graph) -> Kernel:
        from .jax_program import Program

        return Program(graph, self._devices, self._compiler_options)

    def _apply_options(self, jax: Any) -> None:
        try:
            for name, value in self._settings.items():
                jax.config.update(name, value)
            if self._compiler_options:  # XLA reads them only when it compiles
                jax.jit(lambda x: -x).lower(1.0).compile(self._compiler_options)
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise Unavailable(f"JAX refuses an option: {error}", "correct the --option") from None
