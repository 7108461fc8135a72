"""Semantic versions: `semver('1.2.3').isGreaterThan(semver('v1.2', true))`."""

from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.values import Opaque
from ostiary.lang.semver import Version, parse_version
from ostiary.model.errors import EvalError

LIBRARY = Library()


class Semver(Opaque, frozen=True):
    cel_name = "kubernetes.Semver"
    version: Version


def _read(text: str, normalize: bool) -> Version | None:
    """To normalize is to allow a `v`, leading zeros, and no minor or patch number."""
    if normalize:
        parts = [_without_zeros(part) for part in text.removeprefix("v").split(".", 2)]
        if len(parts) < 3 and not parts[-1].isdigit():
            return None
        text = ".".join([*parts, "0", "0"][:3])
    _, dash, labels = text.partition("+")[0].partition("-")
    if dash and any(label.isdigit() and label != _without_zeros(label) for label in labels.split(".")):
        return None
    return parse_version(text)


def _without_zeros(part: str) -> str:
    rest = part.lstrip("0")
    return part if len(part) < 2 else rest if rest[:1].isdigit() else "0" + rest


@LIBRARY.function("semver")
def to_semver(text: str, normalize: bool = False) -> Semver:
    version = _read(text, normalize)
    if version is None:
        raise EvalError(f'"{text}" is not a semantic version')
    return Semver(version)


@LIBRARY.function("isSemver")
def is_semver(text: str, normalize: bool = False) -> bool:
    return _read(text, normalize) is not None


@LIBRARY.method("major")
def major(semver: Semver) -> int:
    return semver.version[0]


@LIBRARY.method("minor")
def minor(semver: Semver) -> int:
    return semver.version[1]


@LIBRARY.method("patch")
def patch(semver: Semver) -> int:
    return semver.version[2]


@LIBRARY.method("isGreaterThan")
def is_newer(left: Semver, right: Semver) -> bool:
    return left.version > right.version


@LIBRARY.method("isLessThan")
def is_older(left: Semver, right: Semver) -> bool:
    return left.version < right.version


@LIBRARY.method("compareTo")
def compare_versions(left: Semver, right: Semver) -> int:
    return is_newer(left, right) - is_older(left, right)
