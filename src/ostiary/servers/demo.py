"""The two curl lines that `ostiary serve` prints for the starter policies."""

import json
import shlex
from pathlib import Path

from ostiary.model.request import request_for


def write_demo(folder: Path, url: str, certificate: str) -> str:
    """Write a review that is allowed and one that is denied, and say how to send them."""
    lines = [f"Serving the starter policies at {url}"]
    for verdict, image in (("allowed", "nginx:1.29"), ("denied", "nginx:latest")):
        file = folder / f"{verdict}.json"
        file.write_text(_review(image))
        command = ["curl", "-s", "--cacert", certificate, f"{url}/validate"]
        command += ["-H", "Content-Type: application/json", "-d", f"@{file}"]
        lines += ["", f"A Pod that runs {image} is {verdict}:", f"  {shlex.join(command)}"]
    return "\n".join(lines)


def _review(image: str) -> str:
    amounts = {"cpu": "100m", "memory": "128Mi"}
    container = {"name": "web", "image": image, "resources": {"requests": amounts, "limits": amounts}}
    metadata = {"name": "web", "namespace": "default", "labels": {"owner": "shop", "environment": "dev"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
    request = request_for(pod).raw | {"uid": "demo"}
    return json.dumps(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}, indent=2
    )
