"""Asks OpenCL and WebGPU what is behind them, since tinygrad's own classes do not say."""

import ctypes
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from conformance import Unavailable


class Driver(NamedTuple):
    model: str  # of the device
    version: str
    compiler: str  # to which tinygrad hands its source
    is_gpu: bool


def identify(device: Any) -> Driver | None:
    """None for a device of any other kind."""
    ancestors = {cls.__name__ for cls in type(device).__mro__}
    if "CLDevice" in ancestors:
        return _opencl(device)
    return _webgpu(device) if "WebGpuDevice" in ancestors else None


def _opencl(device: Any) -> Driver:
    from tinygrad.runtime.autogen import opencl as cl

    def ask(query: Any, subject: Any, name: int, answer: Any) -> Any:
        query(subject, name, ctypes.sizeof(answer), ctypes.byref(answer), None)
        return answer

    handle = getattr(device, "cl_dev", None) or device.device_id
    kind = ask(cl.clGetDeviceInfo, handle, cl.CL_DEVICE_TYPE, ctypes.c_uint64())
    platform = ask(cl.clGetDeviceInfo, handle, cl.CL_DEVICE_PLATFORM, cl.cl_platform_id())
    text = ctypes.create_string_buffer(1024)
    compiler = ask(cl.clGetPlatformInfo, platform, cl.CL_PLATFORM_VERSION, text).value.decode()
    is_gpu = bool(kind.value & cl.CL_DEVICE_TYPE_GPU)
    return Driver(device.device_name, device.driver_version, " ".join(compiler.split()), is_gpu)


def _webgpu(device: Any) -> Driver:
    from tinygrad.runtime.autogen import webgpu

    info = webgpu.WGPUAdapterInfo()
    webgpu.wgpuDeviceGetAdapterInfo(device.device_res, info)
    if info.backendType == webgpu.WGPUBackendType_Null:
        raise Unavailable(
            "Dawn found no driver and opened its Null backend, which computes nothing",
            "on Linux, install a Vulkan driver; Debian's mesa-vulkan-drivers needs no GPU",
        )
    model, version = (
        ctypes.string_at(text.data, text.length).decode()
        for text in (info.device, info.description)
    )
    # Dawn cannot be asked for its version, so only that of its Python package is known.
    library = Path(webgpu.dll._name)
    packaged = "pydawn" in library.parts
    origin = f"dawn-python {metadata.version('dawn-python')}" if packaged else library.name
    is_gpu = webgpu.enum_WGPUAdapterType.get(info.adapterType, "").endswith("GPU")
    return Driver(model, version, f"Dawn ({origin})", is_gpu)
