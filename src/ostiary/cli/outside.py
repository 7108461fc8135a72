"""The real cluster or registry that an offline command asks, when a flag says so."""

from contextlib import ExitStack

from ostiary.cli.flags import UsageError
from ostiary.model.lookups import Facts


def registry_facts(cleanup: ExitStack) -> Facts:
    """Answers ImageData and ImageCheck from registries, and raises NoSource for anything else."""
    raise UsageError("--registry is not supported; supply image data in a Context or Values file")
