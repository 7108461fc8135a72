"""A stand-in for the Dockerfile's base image, made from Debian's packages, so that no registry is needed."""

import shutil
import subprocess

from tests.support.needs import ROOT, TOOLS

CACHE = TOOLS.parent / "image"
_PACKAGES = "python3,python3-pip,python3-venv,python-is-python3,ca-certificates"
# debootstrap copies the first two from this machine.
_UNWANTED = (
    "etc/resolv.conf",
    "etc/hostname",
    "usr/lib/python3*/EXTERNALLY-MANAGED",
    "var/cache/apt/archives/*.deb",
    "var/lib/apt/lists/*_*",
    "var/log/bootstrap.log",
)


def buildah(*words):
    return subprocess.check_output(["buildah", *map(str, words)], text=True).strip()


def storage_environment():
    """buildah keeps its images in the cache, where the stand-in cannot be taken for the real base."""
    CACHE.mkdir(parents=True, exist_ok=True)
    settings = CACHE / "storage.conf"
    settings.write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{CACHE}/storage"\nrunroot = "{CACHE}/run"\n'
    )
    return {"CONTAINERS_STORAGE_CONF": str(settings), "BUILDAH_ISOLATION": "chroot"}


def ensure_base():
    name = (ROOT / "Dockerfile").read_text().split()[1]
    if name in buildah("images", "--format={{.Name}}:{{.Tag}}").split():
        return
    root, partial = CACHE / "base", CACHE / "base.partial"
    if not root.exists():
        shutil.rmtree(partial, ignore_errors=True)
        subprocess.run(
            ["debootstrap", "--variant=minbase", f"--include={_PACKAGES}", "bookworm", partial], check=True
        )
        partial.rename(root)
    for path in (each for pattern in _UNWANTED for each in root.glob(pattern)):
        path.unlink()
    container = buildah("from", "scratch")
    buildah("add", "--quiet", container, root, "/")
    buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
    buildah("commit", "--quiet", "--rm", container, name)
