"""A stand-in for the Hugging Face Hub on loopback, which speaks enough of its HTTP API for the real client.

The fixture `hub` points the client at it, and fails any connection to another address.
"""

import base64
import hashlib
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
import yaml

USER, TOKEN = "alice", "hf_stand_in"
HUB_FLAGS = {
    "push-to-hf": {
        "repo_id",
        "local_dir",
        "run_id",
        "commit_message",
        "configfile_name",
        "private",
        "preview",
    },
    "load-from-hf": {"repo_id", "local_dir", "revision", "force"},
}
"""test_hub.py has a case for each."""
_LARGE = re.compile(r"\.(onnx|pt|safetensors)$|tfevents")  # as in a new repository's .gitattributes
_REPO = r"(?P<repo>[^/]+/[^/]+?)"


@dataclass
class Repository:
    private: bool = False
    commits: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)

    @property
    def files(self):
        return [{}, *self.commits.values()][-1]

    def commit(self, files, message=""):
        sha = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[sha] = files
        self.messages.append(message)
        return sha

    @property
    def card(self):
        """Return the front matter and the text."""
        _, metadata, text = self.files["README.md"].decode().split("---\n", 2)
        return yaml.safe_load(metadata), text


class Refusal(Exception):
    """Its arguments are the status, the error's code, and any reason in words."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_owner = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        routes = {
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda: {},
            f"/api/models/{_REPO}/preupload/main": self.preupload,
            f"/api/models/{_REPO}/commit/main": self.commit,
            f"/api/models/{_REPO}(/revision/(?P<revision>.+))?": self.info,
            rf"/{_REPO}\.git/info/lfs/objects/batch": self.batch,
            "/lfs/(?P<oid>.+)": self.store,
            f"/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)": self.resolve,
        }
        status, self.extra = 200, {}
        try:
            for part, refusal in self.server.refusals.items():
                if part in self.path:
                    raise Refusal(*refusal)
            for pattern, route in routes.items():
                if found := re.fullmatch(pattern, unquote(urlsplit(self.path).path)):
                    answer = route(**found.groupdict())
                    break
            else:
                raise Refusal(404, "NotFound")
        except Refusal as refusal:
            status, code, reason = *refusal.args[:2], refusal.args[-1]
            answer = {"error": reason, "url": self.server.url + "/a/b"}
            self.extra = {"X-Error-Code": code, "X-Error-Message": reason}
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {**self.extra, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def find(self, repo, *, writes=False):
        found = self.server.repos.get(repo)
        if not found or (found.private and not self.is_owner):
            raise Refusal(404 if self.is_owner else 401, "RepoNotFound")
        if writes and not (self.is_owner and repo.startswith(f"{USER}/")):
            raise Refusal(403, "Forbidden")
        return found

    def create(self):
        asked = json.loads(self.body)
        repo = f"{asked['organization']}/{asked['name']}"
        if not self.is_owner or asked["organization"] != USER:
            raise Refusal(403 if self.is_owner else 401, "Forbidden")
        if repo not in self.server.repos:
            private = bool(asked.get("private")) or asked.get("visibility") == "private"
            self.server.repos[repo] = Repository(private)
            self.server.repos[repo].commit({".gitattributes": b""})
        return {"url": f"{self.server.url}/{repo}"}

    def at(self, repo, revision):
        commits = self.find(repo).commits
        sha = list(commits)[-1] if revision in (None, "main") else revision
        if sha not in commits:
            raise Refusal(404, "RevisionNotFound")
        return sha, commits[sha]

    def info(self, repo, revision):
        sha, files = self.at(repo, revision)
        siblings = [{"rfilename": name} for name in files]
        return {"id": repo, "sha": sha, "private": self.find(repo).private, "siblings": siblings}

    def preupload(self, repo):
        self.find(repo, writes=True)
        names = [each["path"] for each in json.loads(self.body)["files"]]
        modes = {name: "lfs" if _LARGE.search(name) else "regular" for name in names}
        return {"files": [{"path": name, "uploadMode": modes[name], "shouldIgnore": False} for name in names]}

    def batch(self, repo):
        self.find(repo, writes=True)
        return {
            "objects": [
                {**each, "actions": {"upload": {"href": f"{self.server.url}/lfs/{each['oid']}"}}}
                for each in json.loads(self.body)["objects"]
            ]
        }

    def store(self, oid):
        assert hashlib.sha256(self.body).hexdigest() == oid
        self.server.large[oid] = self.body
        return {}

    def commit(self, repo):
        found = self.find(repo, writes=True)
        header, *lines = map(json.loads, self.body.splitlines())
        files = dict(found.files)
        for key, value in ((line["key"], line["value"]) for line in lines):
            if key == "deletedFile":
                del files[value["path"]]
            elif key == "lfsFile":
                files[value["path"]] = self.server.large[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        sha = found.commit(files, header["value"]["summary"])
        return {"commitUrl": f"{self.server.url}/{repo}/commit/{sha}", "commitOid": sha}

    def resolve(self, repo, revision, name):
        sha, files = self.at(repo, revision)
        self.extra = {"X-Repo-Commit": sha, "ETag": f'"{hashlib.sha256(files[name]).hexdigest()}"'}
        return files[name]


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.large = {}, {}
        self.refusals = {}
        """The arguments of a `Refusal`, for each request whose path holds the key."""

    def publish(self, repo, folder, **changes):
        """Hold a folder as it is, as after `mlagents-push-to-hf`."""
        paths = (path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return self.repos.setdefault(repo, Repository()).commit(files | changes)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    resolve = socket.getaddrinfo

    def only_loopback(host, *others, **keywords):
        assert host in ("127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return resolve(host, *others, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with StandInHub() as server:
        switches = {"HF_HUB_DISABLE_TELEMETRY": True, "HF_HUB_DISABLE_XET": True, "HF_HUB_OFFLINE": False}
        variables = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": tmp_path / ".hf"}
        variables |= {"no_proxy": "*", "NO_PROXY": "*", "HF_HUB_DISABLE_PROGRESS_BARS": 1}
        for name, value in {**variables, **{name: int(on) for name, on in switches.items()}}.items():
            monkeypatch.setenv(name, str(value))
        from huggingface_hub import constants

        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        addresses = {"ENDPOINT": server.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}
        for name, value in {**switches, **addresses}.items():  # it reads the variables only on import
            monkeypatch.setattr(constants, name, value, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
