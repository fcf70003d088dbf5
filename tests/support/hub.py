"""A Hub on loopback that follows the real one's protocol, and can misbehave on request."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c" * 40
PAGE = 2


def is_large(name):
    return name.endswith((".gguf", ".safetensors", ".bin"))


def etag(name, data):
    if is_large(name):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        path = unquote(url.path)
        hub.requests.append((self.command, path, dict(self.headers), self.server is hub.storage))
        if hub.status:
            return self.answer(hub.status)
        if path == "/api/models":
            return self.search(parse_qs(url.query))
        repo, name = re.fullmatch(
            r"/(?:api/models/)?([^/]+/[^/]+)(?:/resolve/[^/]+/(.*))?", path
        ).groups()
        if repo not in hub.repos:
            return self.answer(401, headers={"X-Error-Code": "RepoNotFound"})
        files = hub.repos[repo]
        if name is None:
            siblings = [{"rfilename": each, "size": len(data)} for each, data in files.items()]
            return self.answer(
                200, json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode()
            )
        if self.server is hub.storage:
            return self.serve(files[name])
        if repo in hub.gated and self.headers["Authorization"] != "Bearer hf_right":
            return self.answer(401, headers={"X-Error-Code": "GatedRepo"})
        if name not in files:
            return self.answer(404, headers={"X-Error-Code": "EntryNotFound"})
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{etag(name, files[name])}"'}
        if not is_large(name):
            return self.answer(200, files[name], headers)
        linked = {"X-Linked-Etag": headers.pop("ETag"), "X-Linked-Size": len(files[name])}
        location = f"http://localhost:{hub.storage.server_port}{url.path}"
        return self.answer(302, headers=headers | linked | {"Location": location})

    def search(self, query):
        found = [
            repo for repo in self.server.hub.repos if query["search"][0].lower() in repo.lower()
        ]
        start = int(query.get("cursor", [0])[0])
        following = (
            f"{self.server.hub.address}{self.path.split('&cursor')[0]}&cursor={start + PAGE}"
        )
        listed = [
            {"id": repo, "downloads": 1234, "gated": repo in self.server.hub.gated}
            for repo in found
        ]
        headers = {"Link": f'<{following}>; rel="next"'} if start + PAGE < len(found) else {}
        self.answer(200, json.dumps(listed[start : start + PAGE]).encode(), headers)

    def serve(self, data):
        hub = self.server.hub
        wanted = (
            None
            if hub.ignores_range
            else re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        )
        body = data[int(wanted[1]) : int(wanted[2] or len(data)) + 1] if wanted else data
        body = body[:-1] + b"?" if hub.corrupts else body
        fault = hub.faults.pop(0) if hub.faults else None
        self.answer(206 if wanted else 200, headers={"Content-Length": len(body)})
        try:
            self.wfile.write(body[: len(body) // 2])
            if fault == "stall":
                hub.released.wait(60)
            elif fault != "drop":
                self.wfile.write(body[len(body) // 2 :])
        except OSError:
            pass

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


class LoopbackHub:
    def __init__(self):
        self.repos, self.gated, self.requests, self.faults = {}, set(), [], []
        self.status, self.ignores_range, self.corrupts = None, False, False
        self.released = threading.Event()
        self.front, self.storage = (
            ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)
        )
        self.address = f"http://127.0.0.1:{self.front.server_port}"
        for server in (self.front, self.storage):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def fetched(self):
        """Name and range of each request for the bytes of a large file."""
        return [
            (path.rpartition("/")[2], headers.get("Range"))
            for verb, path, headers, stored in self.requests
            if stored and verb == "GET"
        ]

    def close(self):
        self.released.set()
        for server in (self.front, self.storage):
            server.shutdown()
            server.server_close()
