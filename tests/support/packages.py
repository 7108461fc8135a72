"""Installs Ostiary in a virtual environment of its own."""

import shutil
import subprocess
import sys

from tests.support.needs import ROOT, missing, program


def uv(*words):
    done = subprocess.run([sys.executable, "-m", "uv", *map(str, words)], capture_output=True, text=True)
    if done.returncode and "error sending request" in done.stderr:
        missing("needs a package index")
    assert done.returncode == 0, done.stderr


def install(requirement, folder, python, pins=ROOT / "requirements-dev.txt"):
    """Return the environment's Python."""
    uv("venv", f"--python={python}", folder)
    uv("pip", "install", f"--python={folder}/bin/python", f"--constraints={pins}", requirement)
    return folder / "bin/python"


def commit_all(folder):
    """Make a git repository of the folder, and return its commit."""
    git = [program("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["-c", "commit.gpgsign=false", "commit", "-m", "Source"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def repository_in(folder):
    """Commit what the checkout holds now, but for its tests."""
    tools = (".git", ".venv", ".*_cache", ".hypothesis", "__pycache__")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*tools))
    shutil.rmtree(folder / "tests")
    return commit_all(folder)
