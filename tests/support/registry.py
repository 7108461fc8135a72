"""Debian's docker-registry on loopback, and a client that pushes to it."""

import base64
import contextlib
import hashlib
import http.client
import json
import subprocess
from urllib.parse import urlsplit

from ostiary.process.trust import client_context
from tests.support.control_plane import free_ports
from tests.support.gateway import wait_for
from tests.support.needs import program

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
USER, PASSWORD = "builder", "password"
_HTPASSWD = "builder:$2b$04$abcdefghijklmnopqrstuughE8Ev8uGFaUgY2cNEySvxngrb/Jzdm\n"


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def docker_config(host, password=PASSWORD):
    return json.dumps({"auths": {host: {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}}})


class Registry:
    """`with Registry(folder) as registry`. With `tls`, a folder of certificates, it also wants a password.

    Several may share a folder, and so their images.
    """

    def __init__(self, folder, tls=None, auth=None):
        self.port = free_ports(1)[0]
        self.host = f"127.0.0.1:{self.port}"
        self._tls, self._log = tls, folder / f"{self.port}.log"
        self._config = folder / f"{self.port}.json"
        config = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
            "http": {"addr": self.host, "secret": "tests"},
        }
        if tls:
            (folder / "htpasswd").write_text(_HTPASSWD)
            config["http"]["tls"] = {"certificate": f"{tls}/tls.crt", "key": f"{tls}/tls.key"}
            config["auth"] = auth or {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}
        self._config.write_text(json.dumps(config))

    def _command(self):
        return [program("docker-registry"), "serve", self._config]

    def __enter__(self):
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(self._command(), stdout=log, stderr=log)

        def answers():
            assert self._process.poll() is None, self._log.read_text()
            with contextlib.suppress(OSError):
                return self.request("GET", "/v2/")

        try:
            wait_for(answers, "the registry")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def request(self, method, path, body=None, media_type="application/octet-stream"):
        if self._tls:
            trust = client_context(self._tls / "ca.crt")
            link = http.client.HTTPSConnection(self.host, timeout=60, context=trust)
        else:
            link = http.client.HTTPConnection(self.host, timeout=60)
        with contextlib.closing(link):
            link.request(method, path, body, {"Content-Type": media_type, "Accept": f"{MANIFEST},{INDEX}"})
            reply = link.getresponse()
            return reply, reply.read()

    def requests_for(self, part):
        """How many requests that name `part` Ostiary has made so far."""
        marker = f"/v2/marker-{self._log.stat().st_size}/"
        self.request("GET", marker)
        wait_for(lambda: marker in self._log.read_text(), "the access log")
        return sum(part in line and line.endswith('"ostiary"') for line in self._log.read_text().splitlines())

    def get(self, name, path):
        reply, content = self.request("GET", f"/v2/{name}/{path}")
        assert reply.status == 200, content
        return content

    def put_blob(self, name, content, media_type):
        place = urlsplit(self.request("POST", f"/v2/{name}/blobs/uploads/")[0].headers["Location"])
        reply, text = self.request("PUT", f"{place.path}?{place.query}&digest={digest_of(content)}", content)
        assert reply.status == 201, text
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def put_manifest(self, name, manifest, tag=None):
        content = json.dumps(manifest).encode()
        path = f"/v2/{name}/manifests/{tag or digest_of(content)}"
        reply, text = self.request("PUT", path, content, manifest["mediaType"])
        assert reply.status == 201, text
        return {"mediaType": manifest["mediaType"], "digest": digest_of(content), "size": len(content)}

    def push(self, name, tag="v1", architecture="amd64"):
        """Make an image of its own, and return its descriptor."""
        platform = {"architecture": architecture, "os": "linux"}
        config = platform | {"config": {"User": "65532", "Labels": {"name": f"{name}:{tag}"}}}
        blob = self.put_blob(name, json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json")
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": blob, "layers": []}
        return self.put_manifest(name, manifest, tag) | {"platform": platform}

    def manifest(self, name, identifier):
        return json.loads(self.get(name, f"manifests/{identifier}"))

    def retag(self, name, source, tag):
        manifest = self.manifest(name, source)
        content = self.get(name, f"manifests/{source}")
        assert (
            self.request("PUT", f"/v2/{name}/manifests/{tag}", content, manifest["mediaType"])[0].status
            == 201
        )


class ReferrersRegistry(Registry):
    """olareg, which has the referrers API."""

    def _command(self):
        return [program("olareg"), "serve", "--addr=127.0.0.1", f"--port={self.port}", "--store-type=mem"]
