"""`make local-cluster`: a control plane on loopback with Ostiary in it, until Ctrl-C."""

import shlex
import signal
import sys

import pytest

from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.needs import TOOLS

_HELP = """
Ostiary is installed. There is no kubelet, so Pods stay Pending. In another terminal:

  export KUBECONFIG={kubeconfig} PATH={tools}:$PATH
  kubectl apply -f src/ostiary/starter/policies/
  kubectl get validatingpolicies,mutatingpolicies
  kubectl run web --image=nginx:latest
  .venv/bin/ostiary doctor

Metrics: http://127.0.0.1:{metrics_port}/metrics
Logs:    {logs}
Ctrl-C stops it all, and deletes its data."""


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd, kube-apiserver and kube-controller-manager...", flush=True)
    try:
        with (
            ControlPlane() as plane,
            Installation(plane, controller=True, namespace="ostiary", values={}) as ostiary,
        ):
            places = {"kubeconfig": plane.kubeconfig, "tools": TOOLS / "bin", "logs": plane.directory}
            quoted = {name: shlex.quote(str(path)) for name, path in places.items()}
            print(_HELP.format(metrics_port=ostiary.gateway.metrics_port, **quoted), flush=True)
            signal.pause()
    except pytest.skip.Exception as missing:
        sys.exit(missing.msg)
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
