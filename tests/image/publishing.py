"""Publishes to a registry on loopback with a key made for the run, and verifies what arrived."""

import base64
import json
import os
import ssl
import subprocess

from tests.image.base import ensure_base
from tests.support.needs import ROOT


def cosign(*words):
    return subprocess.check_output(["cosign", *map(str, words)], text=True)


def publish(registry, folder):
    """Return the references of the image and of the chart."""
    ensure_base()
    os.environ["COSIGN_PASSWORD"] = ""
    # With these empty, cosign asks no public Sigstore service.
    signing, trust = folder / "signing.json", folder / "trust.json"
    cosign("signing-config", "create", "--out", signing)
    cosign("trusted-root", "create", "--out", trust)
    cosign("generate-key-pair", "--output-key-prefix", folder / "cosign")
    # pip may need this machine's authorities. A mount is no part of the image.
    authorities = f"--volume={ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
    settings = {
        "BUILD_FLAGS": f"--pull-never {authorities}",
        "SIGN_FLAGS": f"--key={folder}/cosign.key --signing-config={signing} --trusted-root={trust}",
        "PLAIN_HTTP": "1",
    }
    subprocess.run([ROOT / ".ci/publish", registry.host, folder], env=os.environ | settings, check=True)
    image, chart = ((folder / name).read_text().strip() for name in ("image", "chart"))
    offline = (f"--key={folder}/cosign.pub", "--insecure-ignore-tlog", f"--trusted-root={trust}")
    for reference in (image, chart):
        cosign("verify", *offline, reference)
    envelope = json.loads(cosign("verify-attestation", *offline, "--type=spdxjson", image))
    sbom = json.loads(base64.b64decode(envelope["payload"]))["predicate"]
    listed = {package["name"] for package in sbom["packages"]}
    assert {"ostiary", "aiohttp", "libc6"} <= listed, listed
    print(f"Verified both signatures, and an SBOM of {len(listed)} packages.")
    return image, chart


def layer_sizes(registry, image):
    (platform,) = registry.manifest("ostiary", image.rpartition("@")[2])["manifests"]
    return [layer["size"] for layer in registry.manifest("ostiary", platform["digest"])["layers"]]
