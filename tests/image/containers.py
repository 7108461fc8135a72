"""Runs an unpacked image as a kubelet would run the chart's containers, under bubblewrap. It needs root.

A container has the image's user and no capabilities, is process 1, and can write only to the chart's volumes.
It finds its ServiceAccount as in a Pod. Unlike a Pod it shares this machine's network, and has no cgroup or seccomp.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.needs import program

ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"  # /var/run is a link to /run


class ContainerProcess(subprocess.Popen):
    """Signals go to the container's own process, since bubblewrap passes none on."""

    def __init__(self, sandbox, command, **options):
        reading, writing = os.pipe()
        words = [program("bwrap"), "--info-fd", writing, *sandbox, *command]
        super().__init__(list(map(str, words)), pass_fds=[writing], **options)
        os.close(writing)
        with open(reading) as info:
            self.pid_inside = json.load(info)["child-pid"]

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid_inside, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ImageBuild:
    """The folder has the image's files in `root`, its configuration in `config.json`, and the `chart`."""

    def __init__(self, folder):
        self.chart, self.root = folder / "chart", (folder / "root").resolve()
        self.config = json.loads((folder / "config.json").read_text())

    def start(self, launch, log):
        container, variables = launch.container, {"POD_NAME": launch.pod, "POD_IP": "127.0.0.1"}
        assert container["securityContext"]["readOnlyRootFilesystem"]
        account, server = _account_files(launch)
        mounts = _readable(account, ACCOUNT)
        for mount in container["volumeMounts"]:
            volume = launch.sockets / mount["name"]
            volume.mkdir(exist_ok=True)
            volume.chmod(0o777)  # as an emptyDir is
            mounts += ["--dir", mount["mountPath"], "--bind", volume, mount["mountPath"]]
        # A file that a test names in a flag stands for a mounted Secret.
        for value in (flag.partition("=")[2] for flag in launch.flags):
            if value.startswith("/") and Path(value).exists():
                mounts += _readable(value, value)
        environment = {
            each["name"]: each.get("value") or variables[each["name"]] for each in container.get("env", ())
        }
        environment |= {
            "KUBERNETES_SERVICE_HOST": server.hostname,
            "KUBERNETES_SERVICE_PORT": str(server.port),
        }
        words = [word.replace("$(POD_IP)", variables["POD_IP"]) for word in container["args"]]
        return self.run(
            [*self.config["Entrypoint"], *words, *launch.flags], mounts, environment, stdout=log, stderr=log
        )

    def run(self, command, mounts=(), environment=(), **options):
        user, group = self.config["User"].split(":")
        # The mount points are made before the root becomes read-only, as a container runtime does.
        sandbox = ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--bind", self.root, "/", "--dev", "/dev"]
        sandbox += ["--proc", "/proc", *mounts, "--remount-ro", "/", "--chdir", "/"]
        as_user = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        as_user += ["--bounding-set=-all", "--inh-caps=-all"]
        variables = dict(each.split("=", 1) for each in self.config["Env"]) | dict(environment)
        return ContainerProcess(
            sandbox, [*as_user, *command], env=variables, stdin=subprocess.DEVNULL, **options
        )


def _readable(source, target):
    """By itself, bubblewrap closes the folders above a mount to all but root."""
    return ["--dir", Path(target).parent, "--ro-bind", source, target]


def _account_files(launch):
    """Return a folder with what the kubelet projects, and the API server's address."""
    kubeconfig = json.loads(launch.kubeconfig.read_text())
    cluster, folder = (
        kubeconfig["clusters"][0]["cluster"],
        launch.sockets / f"{launch.container['name']}-account",
    )
    folder.mkdir(parents=True)
    (folder / "namespace").write_text(launch.namespace)
    (folder / "token").write_text(kubeconfig["users"][0]["user"]["token"])
    (folder / "ca.crt").write_text(Path(cluster["certificate-authority"]).read_text())
    return folder, urlsplit(cluster["server"])
