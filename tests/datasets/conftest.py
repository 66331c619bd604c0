import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile

from vqbench.corpus.resolver import open_corpus
from vqbench.files import derive_seed
from vqbench_datasets import download, vqbench_corpora


@pytest.fixture
def write_recording(tmp_path):
    """Write modulated noise below tmp_path. Each name has different audio."""

    def write_recording(name, seconds=2.0, *, audio=None, rate=8000, **options):
        if audio is None:
            time = np.arange(round(seconds * rate)) / rate
            noise = np.random.default_rng(derive_seed(name)).uniform(-0.3, 0.3, len(time))
            audio = noise * (0.55 + 0.45 * np.sin(2 * np.pi * 4 * time))
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, audio, rate, **options)
        return path

    return write_recording


@pytest.fixture
def load_corpus():
    return lambda text, **options: open_corpus(str(text), vqbench_corpora(), **options)


class FileRequestHandler(BaseHTTPRequestHandler):
    """Serves `server.directory`. Each request first consumes one entry of `server.faults`."""

    def do_GET(self):
        server, path = self.server, self.server.directory / self.path.lstrip("/")
        server.requests.append(self.headers)
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int) or not path.is_file():
            return self.send_error(fault or 404)
        content, offset = path.read_bytes(), 0
        if server.supports_ranges and "Range" in self.headers:
            offset = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if offset >= len(content):
            return self.send_error(416)
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", len(content) - offset)
        self.end_headers()
        self.wfile.write(content[offset : offset + len(content) // 3 if fault else None])
        if fault == "stall":
            server.stopped.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def file_server(tmp_path, monkeypatch):
    """A loopback HTTP server of tmp_path, with an empty cache and no delay between retries."""
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRY_DELAYS_SECONDS", [0])
    with ThreadingHTTPServer(("127.0.0.1", 0), FileRequestHandler) as server:
        server.directory, server.url = tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.faults, server.requests, server.supports_ranges = [], [], True
        server.stopped = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.stopped.set()
        server.shutdown()


@pytest.fixture
def publish_file(file_server):
    """Return the RemoteFile of a file in tmp_path."""

    def publish_file(path):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return download.RemoteFile(f"{file_server.url}/{path.name}", f"sha256:{digest}")

    return publish_file
