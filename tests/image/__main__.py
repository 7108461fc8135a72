"""Builds, publishes and signs on loopback. Then pulls the image and the chart, and tests them on a control plane."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.image import checks
from tests.image.base import buildah, storage_environment
from tests.image.containers import ImageBuild
from tests.image.publishing import layer_sizes, publish
from tests.support.builds import IMAGE_VARIABLE
from tests.support.needs import ROOT, TOOLS
from tests.support.registry import Registry

TESTS = (
    "tests/e2e/serving/test_admission.py",
    "tests/e2e/serving/test_gatekeeper.py",
    "tests/e2e/serving/test_replicas.py::test_a_rolling_restart",
    "tests/e2e/background/test_generating.py",
    "tests/e2e/background/test_handover.py",
)


def pull(image, chart, folder, cleanup):
    """Lay the folder out as `ImageBuild` reads it."""
    is_local = image.startswith("127.0.0.1:")
    container = buildah("from", "--quiet", "--pull-always", f"--tls-verify={not is_local}", image)
    cleanup.callback(buildah, "rm", container)
    (folder / "root").symlink_to(buildah("mount", container))
    config = json.loads(buildah("inspect", container))["OCIv1"]["config"]
    (folder / "config.json").write_text(json.dumps(config))
    subprocess.run(
        ["helm", "pull", f"oci://{chart}", f"--plain-http={is_local}", "--untar", f"--untardir={folder}"],
        check=True,
    )
    (folder / "ostiary").rename(folder / "chart")
    repository, digest = image.split("@")
    rendered = subprocess.check_output(["helm", "template", folder / "chart"], text=True)
    assert f'image: "{repository}:' in rendered
    assert f'@{digest}"' in rendered
    return ImageBuild(folder)


def forget_builds():
    """Only the base image is worth its room in the cache."""
    for line in buildah("images", "--format={{.ID}} {{.Name}}").splitlines():
        if not line.endswith("/python"):
            buildah("rmi", "--force", line.split()[0])


def size_line(what, whole, own):
    return f"{what}: {whole / 1e6:.0f} MB, of which {own / 1e6:.0f} MB is Ostiary and its libraries"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other words go to pytest.", allow_abbrev=False
    )
    parser.add_argument("--published", nargs=2, metavar=("IMAGE", "CHART"), help="test these, by digest")
    arguments, pytest_words = parser.parse_known_args()
    if os.geteuid():
        parser.error("this needs root, to make the base image and to run containers as another user")
    os.environ.update(storage_environment(), PATH=f"{TOOLS}/bin{os.pathsep}{os.environ['PATH']}")
    with ExitStack() as cleanup:
        cleanup.callback(forget_builds)
        work, pulled = (Path(cleanup.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        references, figures = arguments.published, []
        if not references:
            registry = cleanup.enter_context(Registry(work))
            references = publish(registry, work)
            layers = layer_sizes(registry, references[0])
            figures.append(size_line("To download", sum(layers), layers[-1]))
        image = pull(*references, pulled, cleanup)
        checks.check_confinement(image)
        checks.check_nothing_of_the_builder(image)
        figures.append(
            size_line("Unpacked", *map(checks.disk_bytes, (image.root, image.root / "opt/ostiary")))
        )
        figures.append(
            f"From its start until ready, with the starter policies: {checks.start_seconds(image):.2f} s"
        )
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", *TESTS, *pytest_words],
            cwd=ROOT,
            env=os.environ | {IMAGE_VARIABLE: str(pulled), "OSTIARY_REQUIRE_ALL": "1"},
        )
    print("", *figures, sep="\n")
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
