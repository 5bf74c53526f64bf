"""Stand-alone source that runs a graph with only tinygrad and NumPy."""

from pathlib import Path

from conformance import Graph
from conformance.support import toolchain
from conformance.support.toolchain import tinymesa

from . import environment, spellings, translation

_SETTINGS = """\
import os

os.environ["DEV"] = {dev!r}
os.environ["PARALLEL"] = "0"
os.environ["CCACHE"] = "0"  # or an edited compiler is served its old binaries
"""

_TOOLCHAIN = """\
tools = os.path.expanduser({prefix!r})
if os.path.isdir(tools):  # anywhere else, the system's clang and LLVM are used
    os.environ.setdefault("LLVM_PATH", f"{{tools}}/lib/libLLVM.so.20.1")
    os.environ.setdefault("RT_PATH", f"{{tools}}/lib/libgcc_s.so.1")
"""

_FETCHED_CLANG = """\
    os.environ["CC"] = f"{tools}/bin/clang-20"
"""

_PRELOAD_LLVM = """\
    __import__("ctypes").CDLL(os.environ["LLVM_PATH"], os.RTLD_GLOBAL)  # for Mesa
"""

_MESA = """\
os.environ.setdefault("MESA_PATH", os.path.expanduser({folder!r}))
"""

_DAWN = """\
if dawn := __import__("importlib.util").util.find_spec("pydawn"):  # from the package dawn-python
    os.environ.setdefault("WEBGPU_PATH", f"{{dawn.submodule_search_locations[0]}}/lib/{name}")
"""

_OUTSIDE_DEVICE = """\
import sys

sys.path.append(os.getcwd())
sys.modules["tinygrad.runtime.{module}"] = __import__("{module}")
"""

_KERNEL = """\
def load(array, dtype):
    if array.size == 0:
        return Tensor.empty(array.shape, dtype=dtype)
    return Tensor(array.tobytes(), dtype=dtype).realize().reshape(array.shape)


def kernel({parameters}):
    outputs = compute({tensors})
    Tensor.realize(*outputs)
    return {arrays}
"""

_SEEDED = """\
kernel = seeded_opts({seed})(kernel.__call__)  # DEBUG=3 prints the opts that it chooses
"""


def script(graph: Graph, dev: str, outside_module: str = "") -> str:
    """Source that defines `kernel(*inputs)`. A dtype that NumPy lacks goes by its bits."""
    settings = _SETTINGS.format(dev=dev)
    if dev.upper().startswith("NULL"):
        settings += 'os.environ["NULL_ALLOW_COPYOUT"] = "1"  # compiles, runs nothing\n'
    if prefix := toolchain.bundle("llvm").installed():
        settings += _TOOLCHAIN.format(prefix=_without_home(prefix))
        clang = environment.clang()
        settings += _FETCHED_CLANG if clang and clang.origin == "conda-forge" else ""
        settings += _PRELOAD_LLVM if ":LVP" in dev.upper() else ""
    if (":LVP" in dev.upper() or ":NAK" in dev.upper()) and (mesa := tinymesa.locate()):
        settings += _MESA.format(folder=_without_home(mesa))
    if "WEBGPU" in dev.upper() and (dawn := environment.packaged_dawn()):
        settings += _DAWN.format(name=dawn.name)
    if outside_module:
        settings += "\n" + _OUTSIDE_DEVICE.format(module=outside_module)
    write = tensor_program if translation.fits_a_plan(graph) else _with_caller
    return f"{settings}\n{write(graph)}"


def _with_caller(graph: Graph) -> str:
    parts = [_module_body("caller.py"), translation.source(graph)]
    parts.append(translation.caller_source(graph, by_bits=True))
    if graph.seed is not None:
        parts += [_module_body("schedules.py"), _SEEDED.format(seed=graph.seed)]
    return "\n\n".join(parts)


def _module_body(name: str) -> str:
    """A module of this package, without its docstring."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8").partition('"""\n\n')[2]


def tensor_program(graph: Graph) -> str:
    """The script of a graph that fits a Plan, without its settings."""
    arrays = []
    for position, node in enumerate(graph.outputs):
        stand_in = translation.numpy_stand_in(node.dtype)
        bits = "" if stand_in == node.dtype else f".bitcast(dtypes.{stand_in})"
        arrays.append(f"outputs[{position}]{bits}.numpy()")
    kernel = _KERNEL.format(
        parameters=", ".join(map(str, graph.inputs)),
        tensors=", ".join(f"load({node}, {spellings.dtype(node.dtype)})" for node in graph.inputs),
        arrays=", ".join(arrays),
    )
    return f"{translation.source(graph)}\n\n{kernel}"


def _without_home(path: Path) -> str:
    """These scripts end up in public bug reports."""
    home = Path.home()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
