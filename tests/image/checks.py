"""What holds for the image by itself, and how quickly it starts."""

import contextlib
import http.client
import os
import re
import statistics
import subprocess
import time

from tests.support.api_client import wait_for
from tests.support.control_plane import free_ports

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END", re.S)
_STARTS = 5


def check_confinement(image):
    """If this failed, passing tests would say nothing about the chart's user and read-only root."""
    script = "id -u; grep ^CapEff /proc/self/status; grep -m1 ' / ' /proc/mounts | grep -c ' ro,'; echo $$"
    said = image.run(["sh", "-c", script], stdout=subprocess.PIPE, text=True).communicate()[0]
    assert said.split() == ["65532", "CapEff:", "0" * 16, "1", "1"], said


def check_nothing_of_the_builder(image):
    root = image.root
    debians = "".join(each.read_text() for each in root.glob("usr/share/ca-certificates/mozilla/*.crt"))
    trusted = _CERTIFICATE.findall((root / "etc/ssl/certs/ca-certificates.crt").read_text())
    assert trusted
    assert set(trusted) <= set(_CERTIFICATE.findall(debians)), "it trusts an authority of this machine"
    assert not [
        each for each in ("etc/pip.conf", "root/.config", "root/.cache", "source") if (root / each).exists()
    ]
    assert [
        each.partition("=")[0] for each in image.config["Env"] if re.search("(?i)proxy|index|cert", each)
    ] == []


def disk_bytes(folder):
    return sum(os.lstat(os.path.join(at, name)).st_size for at, _, names in os.walk(folder) for name in names)


def start_seconds(image):
    """From starting the container with the starter policies until it is ready: the median."""
    return statistics.median(_start_once(image) for _ in range(_STARTS))


def _start_once(image):
    (port,) = free_ports(1)
    words = ["serve", "--host=127.0.0.1", "--port=0", f"--metrics-port={port}"]

    def is_ready():
        assert container.poll() is None, container.stderr.read()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
            link.request("GET", "/readyz")
            return link.getresponse().status == 200

    began = time.monotonic()
    with image.run(
        [*image.config["Entrypoint"], *words],
        ["--perms", "1777", "--tmpfs", "/tmp"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as container:
        try:
            wait_for(is_ready, "the image to be ready", interval=0.01)
            return time.monotonic() - began
        finally:
            container.terminate()
