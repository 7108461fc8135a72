"""What tests need from outside the repository. When it is missing they skip, or in CI fail."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("OSTIARY_SHARED", ROOT.parent / "shared"))
TOOLS = Path(os.environ.get("OSTIARY_TOOLS", Path.home() / ".cache" / "ostiary" / "tools"))


def missing(reason):
    if os.environ.get("OSTIARY_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def shared(relative=""):
    """A path in the shared test material."""
    path = SHARED / relative
    if not path.exists():
        missing(f"needs {path}; put the shared test material beside the checkout, or set OSTIARY_SHARED")
    return path


def program(name):
    """The path of a real program."""
    found = shutil.which(name, path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}")
    if found is None:
        missing(f"needs {name}; `make tools` installs it")
    return found


def tool_file(relative):
    """Something other than a program that `make tools` installs."""
    path = Path(os.path.normpath(TOOLS / relative))
    if not path.exists():
        missing(f"needs {path}; `make tools` installs it")
    return path


def oldest_and_newest_python():
    classifiers = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
    versions = [each.rpartition(" ")[2] for each in classifiers if ":: Python ::" in each]
    return versions[0], versions[-1]


def python_of(version):
    return tool_file(f"../python{version}/bin/python")
