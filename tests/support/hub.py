"""A stand-in for the Hugging Face Hub, on loopback, that serves folders and records what was asked."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

COMMIT = "0123456789abcdef0123456789abcdef01234567"


class FakeHub:
    def __init__(self, cache):
        self.repos = {}  # name: folder
        self.requests = []  # (method, path)
        self.agents = set()
        self.claimed_size = None  # what the weights are said to take
        self.stalled = threading.Event()  # while set, weights stop halfway
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"hub": self}))
        self.cache = cache
        self.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self._server.server_port}",
            "HF_HOME": str(cache),
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
        }
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    @property
    def downloads(self):
        return {path.rpartition("/")[2] for method, path in self.requests if method == "GET" and "/resolve/" in path}

    def close(self):
        self.stalled.clear()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        body = self._answer()
        with suppress(ConnectionError):
            half = len(body) // 2
            self.wfile.write(body[:half])
            while self.hub.stalled.is_set() and self.path.endswith(".safetensors") and "Range" not in self.headers:
                time.sleep(0.02)
            self.wfile.write(body[half:])

    def _answer(self):
        path = urlparse(self.path).path
        self.hub.requests.append((self.command, path))
        self.hub.agents.add(self.headers.get("User-Agent", ""))
        parts = path.removeprefix("/api/models").split("/")
        repo = "/".join(parts[1:3])
        if repo not in self.hub.repos:
            return self._reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if repo.endswith("/private") or (repo.endswith("/gated") and not path.startswith("/api/")):
            return self._reply(401, b"{}", {"X-Error-Code": "GatedRepo" if "gated" in repo else "RepoNotFound"})
        if repo.endswith("/forbidden") and not path.startswith("/api/"):
            return self._reply(403, b"{}", {})  # to a token that may not read gated repositories
        folder = self.hub.repos[repo]
        if path.startswith("/api/"):
            files = [{"rfilename": str(file.relative_to(folder))} for file in folder.rglob("*") if file.is_file()]
            return self._reply(200, json.dumps({"id": repo, "sha": COMMIT, "siblings": files}).encode(), {})
        file = folder.joinpath(*parts[5:])
        if not file.is_file():
            return self._reply(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        body = file.read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        if self.hub.claimed_size and file.suffix == ".safetensors":
            headers["X-Linked-Size"] = str(self.hub.claimed_size)
        if wanted := self.headers.get("Range"):
            start, end = wanted.removeprefix("bytes=").split("-")
            return self._reply(206, body[int(start) : int(end) + 1 if end else None], headers)
        return self._reply(200, body, headers)

    def _reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass
