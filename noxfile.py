"""The project's tasks. `nox --list` shows them, and arguments after `--` are passed on."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = PROJECT["project"]["optional-dependencies"]


def install(session: nox.Session, *groups: str, extra: Sequence[str] = ()) -> None:
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, *groups), *extra)


def install_with_toolchain(session: nox.Session, *groups: str, extra: Sequence[str] = ()) -> None:
    install(session, *groups, extra=extra)
    session.run("conformance", "setup")


@nox.session
def conformance(session: nox.Session) -> None:
    """Run the quick level and write the report, or `conformance run` with the given arguments."""
    install_with_toolchain(session)
    session.run("conformance", "run", *(session.posargs or ["--level", "quick"]))


@nox.session
def tests(session: nox.Session) -> None:
    """Test the project itself."""
    install(session, "test")
    session.run("conformance", "setup", "--mesa")  # some tests compare it with the system's
    session.run(
        "pytest", "-n", "auto", "--dist", "worksteal", "-m", "not browser", *session.posargs
    )


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on everything, and strict mypy and import-linter on the source."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("python", ".ci/check_imports.py")


@nox.session
def bench(session: nox.Session) -> None:
    """Time the backends. Takes the arguments of `conformance bench`."""
    install_with_toolchain(session)
    session.run("conformance", "bench", *session.posargs)
    if not session.posargs:
        session.run("python", "benchmarks/gl_matmul.py")


@nox.session(name="old-tinygrad")
@nox.parametrize("release", ["0.12", "0.13"])
def old_tinygrad(session: nox.Session, release: str) -> None:
    """Test that `tinygrad:<DEV>` runs its features on an older release, and says what it lacks."""
    install_with_toolchain(session, "test", extra=(f"tinygrad=={release}.*",))
    session.run("pytest", "tests/backends/tinygrad/test_tinygrad_devices.py", *session.posargs)


def run_on_system_driver(session: nox.Session, backend: str, *packages: str) -> None:
    """Run the suite on a backend whose driver these Debian packages supply, if none is there."""
    probe = ["conformance", "backends", "--json", backend]
    said = session.run(*probe, silent=True, stderr=None, success_codes=[0, 3])
    if said and not (record := json.loads(said)[backend])["available"]:
        if not shutil.which("apt-get") or os.geteuid():
            remedy = f"as root, `apt-get install {' '.join(packages)}` gives one for the CPU"
            session.error(f"{record['reason']}. It needs a driver: {remedy}.")
        session.run("apt-get", "update", "-qq", external=True)
        options = ["-y", "-qq", "--no-install-recommends"]
        variables = {"DEBIAN_FRONTEND": "noninteractive"}
        session.run("apt-get", "install", *options, *packages, env=variables, external=True)
    session.run("conformance", "run", "-b", backend, *session.posargs)


@nox.session(name="tinygrad-opencl")
def tinygrad_opencl(session: nox.Session) -> None:
    """Run the suite on tinygrad's OpenCL device. Takes the arguments of `conformance run`."""
    install(session)
    run_on_system_driver(session, "tinygrad:CL", "pocl-opencl-icd", "ocl-icd-libopencl1")


@nox.session(name="tinygrad-webgpu")
def tinygrad_webgpu(session: nox.Session) -> None:
    """Run the suite on tinygrad's WebGPU device. Takes the arguments of `conformance run`."""
    install(session, extra=EXTRAS["webgpu"])
    run_on_system_driver(session, "tinygrad:WEBGPU", "mesa-vulkan-drivers", "libvulkan1")


@nox.session(name="every-backend")
def every_backend(session: nox.Session) -> None:
    """Run the standard level on each bundled backend that needs no GPU. It takes hours."""
    install_with_toolchain(session)
    names = ["numpy", "ctypes", "gl", "lvp", "nak", "tinygrad:CPU"]
    names += ["amd-rdna3", "amd-rdna4", "amd-cdna"]
    options = ["--level", "standard", *session.posargs]
    others = ["tinygrad-opencl", "tinygrad-webgpu", "torch", "torch-compile", "jax", "onnxruntime"]
    for name in others:  # each has an environment of its own
        session.notify(name, [*options, "--out", f"conformance-report/{name}"])
    session.run("conformance", "run", *(f"--backend={name}" for name in names), *options)


@nox.session
def report(session: nox.Session) -> None:
    """Build a site from many runs. Takes the arguments of `conformance report`."""
    install(session)
    session.run("conformance", "report", *(session.posargs or ["conformance-report"]))


@nox.session
def browser(session: nox.Session) -> None:
    """Drive the reports in headless Chromium: the system's, or else Playwright's own."""
    install(session, "browser")
    if not shutil.which("chromium"):
        session.run("playwright", "install", "--only-shell", "chromium")
    session.run("pytest", "tests/reports/browser", *session.posargs)


@nox.session
def firefox(session: nox.Session) -> None:
    """Drive the reports in the system's Firefox, such as Debian's firefox-esr."""
    install(session, extra=("playwright==1.60.*",))  # 1.66 sends a command that Firefox 153 lacks
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        session.error("Firefox is not installed")
    variables = {"CONFORMANCE_TEST_FIREFOX": program}
    session.run("pytest", "tests/reports/browser", *session.posargs, env=variables)


@nox.session
def workflows(session: nox.Session) -> None:
    """Check the GitHub Actions workflows with conda-forge's actionlint and shellcheck."""
    session.install("py-rattler")
    tools = session.cache_dir.absolute() / "actionlint"
    session.run("python", ".ci/conda_install.py", tools, "actionlint=1.7.12", "shellcheck=0.11.0")
    files = sorted(Path(".github/workflows").glob("*.yml"))
    linter, shellcheck = tools / "bin/actionlint", tools / "bin/shellcheck"
    session.run(linter, f"-shellcheck={shellcheck}", *files, external=True)


@nox.session(name="amd-opcodes")
def amd_opcodes(session: nox.Session) -> None:
    """Show that the AMD emulator lacks no opcode. Takes patterns and `--level`."""
    install_with_toolchain(session)
    for backend in ("amd-rdna3", "amd-rdna4"):
        session.run("python", "tools/missing_opcodes.py", backend, *session.posargs)


@nox.session
def faults(session: nox.Session) -> None:
    """Say which level catches each planted fault. `-- --names` checks the causes too."""
    install_with_toolchain(session)
    session.run("python", "tools/faults/hunt.py", *session.posargs)


@nox.session(name="tinygrad-faults")
def tinygrad_faults(session: nox.Session) -> None:
    """Plant faults in tinygrad's runtime, JIT and scheduler, and say which the suite catches."""
    install_with_toolchain(session, extra=EXTRAS["webgpu"])
    session.run("python", "tools/faults/hunt_tinygrad.py", *session.posargs)


@nox.session
def ruined(session: nox.Session) -> None:
    """Ruin the outputs of the known cases, and say how many the deviations still excuse."""
    install_with_toolchain(session)
    session.run("python", "tools/faults/ruined.py", *session.posargs)


@nox.session
def judge(session: nox.Session) -> None:
    """Hold the judge to right and wrong kernels, and to the matrix units, over 20 seeds."""
    install(session, "test")
    session.run("pytest", "tests/oracle", *session.posargs, env={"JUDGE_SEEDS": "20"})


@nox.session
def rewrites(session: nox.Session) -> None:
    """Plant wrong rewrite rules in tinygrad, and say which of them the fuzzer finds."""
    install_with_toolchain(session)
    session.run("python", "tools/faults/wrong_rewrites.py", *session.posargs)


@nox.session
def mutants(session: nox.Session) -> None:
    """Make small changes to a copy of tinygrad, and say which of them the suite notices."""
    install_with_toolchain(session)
    session.run("python", "tools/mutants/hunt.py", *session.posargs)


@nox.session
def torch(session: nox.Session) -> None:
    """A control: PyTorch on the CPU must conform. Takes the arguments of `conformance run`."""
    install(session, extra=EXTRAS["torch"])
    session.run("conformance", "run", "-b", "torch", "-b", "array-api:torch", *session.posargs)


@nox.session(name="torch-compile")
def torch_compile(session: nox.Session) -> None:
    """Run the suite on torch.compile, which needs a C++ compiler and over a CPU hour."""
    install(session, extra=EXTRAS["torch"])
    session.run("conformance", "run", "-b", "torch-compile", "--timeout", "300", *session.posargs)


@nox.session
def jax(session: nox.Session) -> None:
    """Run the suite on JAX. Takes the arguments of `conformance run`."""
    install(session, extra=EXTRAS["jax"])
    session.run("conformance", "run", "-b", "jax", *session.posargs)


@nox.session
def frameworks(session: nox.Session) -> None:
    """The tests that need PyTorch, JAX or Triton: of their adapters, and of `conformance.check`."""
    triton = "triton; sys_platform == 'linux'"
    install(session, "test", extra=(*EXTRAS["torch"], *EXTRAS["jax"], triton))
    session.run("pytest", "tests/backends/frameworks", "tests/functions", *session.posargs)


@nox.session(name="assert-close")
def assert_close(session: nox.Session) -> None:
    """Put right and wrong kernels through `conformance.check` and through `assert_close`."""
    install(session, extra=EXTRAS["torch"])
    session.run("python", "tools/functions/compare.py", *session.posargs)


@nox.session
def onnxruntime(session: nox.Session) -> None:
    """Run the suite on ONNX Runtime. Takes the arguments of `conformance run`."""
    install(session, extra=EXTRAS["onnxruntime"])
    session.run("conformance", "run", "-b", "onnxruntime", *session.posargs)


@nox.session(name="onnxruntime-web")
def onnxruntime_web(session: nox.Session) -> None:
    """Export cases, run them on onnxruntime-web under Node, and make a site of web and native."""
    install(session, extra=EXTRAS["onnxruntime"])
    known = Path("backends/frameworks/onnxruntime.toml").absolute()
    work, selection = Path(session.create_tmp()), session.posargs or ["--level", "smoke"]
    shutil.rmtree(work)
    shutil.copytree("examples/onnxruntime-web", work)
    session.chdir(work)
    session.run("npm", "install", "--ignore-scripts", "--no-audit", external=True)
    session.run("conformance", "export", *selection, "--out", "bundle")
    session.run("node", "run.js", "bundle", external=True)
    web = ["-b", "recorded:bundle", "--deviations", known, "--out", "web"]
    session.run("conformance", "run", *web)
    session.run("conformance", "run", *selection, "-b", "onnxruntime", "--out", "native")
    session.run("conformance", "report", "web", "native", "--out", "site")


@nox.session
def openvino(session: nox.Session) -> None:
    """Run the OpenVINO example, which meets faults of OpenVINO's that no file records."""
    install(session, extra=EXTRAS["onnx"])
    session.install("--no-deps", "openvino")  # which leaves out its telemetry package
    arguments = ["--level", "quick", "-b", "examples/openvino_backend.py:OpenVino"]
    session.run("conformance", "run", *arguments, *session.posargs, success_codes=[0, 1])


@nox.session(name="onnx-operators")
def onnx_operators(session: nox.Session) -> None:
    """Check the importer and the oracle against the onnx package's own operator tests."""
    install(session, extra=EXTRAS["onnx"])
    session.run("python", "tools/onnx_operators.py", *session.posargs)


@nox.session(name="tinygrad-settings")
def tinygrad_settings(session: nox.Session) -> None:
    """Run the smoke level under settings of tinygrad's that switch on other code."""
    install_with_toolchain(session)
    settings = {"EMULATED_DTYPES": "long", "DISABLE_FAST_IDIV": "0", "NOOPT": "1", "BEAM": "1"}
    for name, value in settings.items():
        arguments = ["--level", "smoke", "-b", "tinygrad:CPU", *session.posargs]
        arguments += ["--timeout", "600"] if name == "BEAM" else []  # it searches as it compiles
        session.run("conformance", "run", *arguments, env={name: value})


@nox.session
def opencl(session: nox.Session) -> None:
    """Run the example adapter on an OpenCL driver, such as PoCL, which must be installed."""
    install(session, extra=("pyopencl",))
    arguments = session.posargs or ["--level", "smoke"]
    session.run("conformance", "run", "-b", "examples/opencl.py:OpenCL", *arguments)


@nox.session
def ssh(session: nox.Session) -> None:
    """Test ssh workers against an sshd on loopback. Needs OpenSSH's server and client."""
    install(session, "test")
    session.run("pytest", "tests/run/ssh_workers.py", *session.posargs)


@nox.session
def shaders(session: nox.Session) -> None:
    """Check gl's shaders with conda-forge's glslang. Takes patterns and `--level`."""
    install(session)
    tools = session.cache_dir.absolute() / "glslang"
    session.run("python", ".ci/conda_install.py", tools, "glslang=16.6.0")
    validator = tools / "bin/glslang"
    session.run("python", "tools/validate_shaders.py", validator, *session.posargs)
