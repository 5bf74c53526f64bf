"""`conformance setup` against a conda channel on loopback, with tiny packages."""

import hashlib
import http.server
import io
import json
import signal
import struct
import tarfile
import threading
import zipfile

import pytest

from conformance.support import toolchain

PACKAGES = {"libllvm20": "lib/libLLVM.so.20.1", "mesa-llvmpipe": "lib/libgallium.so"}

# The real command, with those packages in the place of the pinned ones.
SETUP = """
import json, sys
from conformance import cli
from conformance.support import opengl, toolchain
from conformance.support.toolchain import tinymesa

pins = {row[0]: toolchain.Pin(*row) for row in json.load(open("pins.json"))}
names = {"llvm": "libllvm20", "mesa": "mesa-llvmpipe"}
toolchain.bundle = lambda name: toolchain.Bundle(name, (pins[names[name]],))
opengl.system_driver = lambda: sys.argv[1]
tinymesa.fetch = lambda say: None  # it comes from pip, not from the channel
sys.exit(cli.main(["setup", *sys.argv[2:]]))
"""


def archive(files):
    """A tar file in a Zstandard frame of one uncompressed block."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    data = buffer.getvalue()
    return (
        struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data))
        + (len(data) << 3 | 1).to_bytes(3, "little")
        + data
    )


def package(name, file):
    index = {"name": name, "version": "1", "build": "0", "build_number": 0, "depends": []}
    paths = {"paths_version": 1, "paths": [{"_path": file, "path_type": "hardlink"}]}
    info = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as conda:
        conda.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        conda.writestr(f"info-{name}-1-0.tar.zst", archive(info))
        conda.writestr(f"pkg-{name}-1-0.tar.zst", archive({file: name}))
    return buffer.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/linux-64/").removesuffix("-1-0.conda")
        self.server.requests.append(name)
        if (data := self.server.packages.get(name)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[:1_000])
        self.server.half_sent.set()
        self.server.may_finish.wait()
        self.wfile.write(data[1_000:])

    def log_message(self, *arguments):
        pass


class Channel(http.server.ThreadingHTTPServer):
    def __init__(self, project):
        super().__init__(("127.0.0.1", 0), Handler)
        self.project, self.requests = project, []
        self.half_sent, self.may_finish = threading.Event(), threading.Event()
        self.may_finish.set()
        self.packages = {name: package(name, file) for name, file in PACKAGES.items()}
        pins = [[n, "1", "0", hashlib.sha256(d).hexdigest()] for n, d in self.packages.items()]
        project.write("pins.json", json.dumps(pins))
        project.env |= {"CONFORMANCE_CACHE_DIR": str(project.path / "cache"), "NO_PROXY": "*"}
        project.env.pop("CC", None)

    def arguments(self, *more, system_gl="a driver"):
        return "-c", SETUP, system_gl, "--channel", f"http://127.0.0.1:{self.server_port}", *more

    def setup(self, *more, **options):
        return self.project.python(*self.arguments(*more, **options))

    def installed(self):
        """The packages whose files are where a run would look for them."""
        bundles = (self.project.path / "cache/toolchain").glob("*")
        return sorted(
            path.read_text()
            for bundle in bundles
            if not bundle.suffix
            for path in bundle.glob("lib/*")
        )

    def handle_error(self, *arguments):
        pass  # a client that was interrupted


@pytest.fixture
def channel(project):
    with Channel(project) as channel:
        threading.Thread(target=channel.serve_forever, args=[0.01], daemon=True).start()
        yield channel
        channel.may_finish.set()
        channel.shutdown()


def test_it_shows_progress_and_needs_no_network_the_second_time(channel):
    first = channel.setup()
    assert first.status == 0
    assert "[1/1] libllvm20" in first.out
    assert channel.installed() == channel.requests == ["libllvm20"]

    second = channel.setup()
    assert second.status == 0
    assert "LLVM        1 (conda-forge)" in second.out
    assert "OpenGL      a driver (system)" in second.out
    assert channel.requests == ["libllvm20"]


def test_mesa_is_fetched_if_the_system_has_no_driver(channel):
    assert "llvmpipe, Mesa 1 (conda-forge)" in channel.setup(system_gl="").out
    assert channel.installed() == ["libllvm20", "mesa-llvmpipe"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_an_interruption_leaves_nothing_half_installed(channel, project, number):
    channel.may_finish.clear()
    with project.start(*channel.arguments()) as process:
        assert channel.half_sent.wait(120)
        process.send_signal(number)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert "Traceback" not in errors
    assert channel.installed() == []

    channel.may_finish.set()
    assert channel.setup().status == 0
    assert channel.installed() == ["libllvm20"]


def test_of_two_at_once_one_fetches_and_the_other_waits(channel, project):
    channel.may_finish.clear()
    with project.start(*channel.arguments()) as first:
        assert channel.half_sent.wait(120)
        with project.start(*channel.arguments()) as second:
            waiting = second.stdout.readline()
            channel.may_finish.set()
            outputs = [process.communicate(timeout=120)[0] for process in (first, second)]
    assert "Waiting for another" in waiting
    assert first.returncode == second.returncode == 0
    assert all("1 (conda-forge)" in output for output in outputs)
    assert channel.installed() == channel.requests == ["libllvm20"]


def test_a_package_with_another_hash_is_not_installed(channel):
    genuine = channel.packages["libllvm20"]
    channel.packages["libllvm20"] = package("libllvm20", "lib/another.so")
    done = channel.setup()
    assert "Could not fetch llvm" in done.err
    assert "hash" in done.err
    assert channel.installed() == []

    channel.packages["libllvm20"] = genuine
    channel.setup()
    assert channel.installed() == ["libllvm20"]


def test_a_run_can_go_on_without_the_toolchain_unless_mesa_was_asked_for(channel):
    channel.packages.clear()
    done = channel.setup()
    assert done.status == 0
    assert "404" in done.err
    assert "The system's clang and LLVM will be used" in done.err
    assert "LLVM        not fetched" in done.out
    assert channel.setup("--mesa").status == 3


def test_a_cache_that_cannot_be_written_is_reported(channel, project):
    project.write("cache", "a file is in the way")
    done = channel.setup()
    assert "Could not fetch llvm" in done.err
    assert "Not a directory" in done.err
    assert channel.requests == []


def test_new_pins_get_a_new_folder():
    pinned = toolchain.bundle("llvm")
    rebuilt = pinned.pins[0]._replace(sha256="0" * 64)
    assert toolchain.Bundle("llvm", (rebuilt, *pinned.pins[1:])).prefix != pinned.prefix
