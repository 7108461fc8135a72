"""Runs `kyverno apply` on policies and objects, and reads its answers."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson
from msgspec import Struct

from ostiary.documents.files import read_documents
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import InputError
from ostiary.model.values import Json, JsonObject, dig

_TIMEOUT_SECONDS = 600
_FILES_VERSION = "cli.kyverno.io/v1alpha1"
_REPORT = re.compile(r'\{"kind":"\w*Report".*')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_REASONS = (
    r"failed to parse document \((.*?)\)\"",
    r"ERROR: <input>:\d+:\d+: (.*)",
    r"(output is expected to be [\w ()]+|must evaluate to [\w ()]+)",
    r"(failed to compile.*)",
    r"(?m)^((?:Invalid Policies|Policies Skipped).*)",
)

# The program passes over a file that it cannot load, and an object that it cannot judge, and still exits with 0.
# So the policies share their file with one that passes everything: where that has no result, nothing ran.
_WITNESS = "ostiary-witness"
_EVERYTHING = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]}
_CEL_WITNESS = {
    "apiVersion": "policies.kyverno.io/v1",
    "kind": "ValidatingPolicy",
    "metadata": {"name": _WITNESS},
    "spec": {"matchConstraints": {"resourceRules": [_EVERYTHING]}, "validations": [{"expression": "true"}]},
}
_CLASSIC_WITNESS = {
    "apiVersion": "kyverno.io/v1",
    "kind": "ClusterPolicy",
    "metadata": {"name": _WITNESS},
    "spec": {
        "background": False,
        "rules": [
            {
                "name": _WITNESS,
                "match": {"any": [{"resources": {"kinds": ["*"]}}]},
                "validate": {
                    "deny": {"conditions": {"all": [{"key": "a", "operator": "Equals", "value": "b"}]}}
                },
            }
        ],
    },
}
# Policies are compiled only when there is an object.
_BYSTANDER = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": _WITNESS, "uid": _WITNESS}}


class ReportRow(NamedTuple):
    policy: str
    rule: str
    status: str
    message: str


class KyvernoAnswers(Struct, frozen=True):
    refusal: str  # why the policies did not load
    rows: dict[str, list[ReportRow]]  # by uid, for each object that was judged
    mutated: dict[str, JsonObject]  # by uid
    generated: list[JsonObject]


class ClusterSetting(Struct, frozen=True):
    """Who asks, and what the cluster holds."""

    user: JsonObject
    namespaces: Sequence[JsonObject]
    objects: Sequence[JsonObject]


class Kyverno(Struct, frozen=True):
    command: tuple[str, ...]
    version: str
    has_network: bool

    def apply(
        self,
        policies: Sequence[JsonObject],
        exceptions: Sequence[JsonObject],
        objects: Sequence[JsonObject],
        setting: ClusterSetting,
    ) -> KyvernoAnswers:
        """Judge the creation of objects that each have a uid of their own."""
        is_classic = any(each["apiVersion"].startswith("kyverno.io/") for each in policies)
        selectors = [
            {key: each["metadata"].get(key) for key in ("name", "labels")} for each in setting.namespaces
        ]
        inputs = {
            "--resource": objects or [_BYSTANDER],
            "--exception": exceptions,
            "--userinfo": [_file("UserInfo", userInfo=setting.user)],
            "--values-file": [_file("Values", namespaces=setting.namespaces, namespaceSelector=selectors)],
            "--context-file": [_file("Context", spec={"resources": setting.objects})],
        }
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (out := folder / "out").mkdir()
            words = [
                _write(folder, "policies", [*policies, _CLASSIC_WITNESS if is_classic else _CEL_WITNESS])
            ]
            words += [
                f"{flag}={_write(folder, flag[2:], listed)}" for flag, listed in inputs.items() if listed
            ]
            words += [
                "--policy-report",
                "--output-format=json",
                "--continue-on-fail",
                "-v=3",
                f"--output={out}",
            ]
            output = _run([*self.command, "apply", *words], folder)
            mutated = {dig(each, "metadata", "uid"): each for each in _read(out, "mutated")}
            generated = list(_read(out, "generated")) if objects else []
        rows, reason = _rows(output), _reason(output)
        return KyvernoAnswers(reason or ("" if rows else "it gave no result"), rows, mutated, generated)


def find_kyverno(named: str | None) -> Kyverno | None:
    """The program that is named, or else the one on PATH. It is cut off from the network where Linux allows that."""
    path = shutil.which(named or "kyverno")
    if path is None:
        if named:
            raise InputError(f"--kyverno: {named} is not a program that can be run")
        return None
    path = str(Path(path).absolute())
    unshare = shutil.which("unshare")
    for command in ([(unshare, "-rn", path)] if unshare else []) + [(path,)]:
        if found := re.search(r"(?m)^Version: v?(\S+)", _run([*command, "version"])):
            return Kyverno(command, found[1], has_network=command == (path,))
    raise InputError(
        f"`{path} version` gives no version; name the kyverno program with --kyverno, or use --no-kyverno"
    )


def _run(command: list[str], folder: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={"GOGC": "400", **os.environ},  # It makes much garbage; this saves a fifth of its time.
            input="",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"the kyverno program did not run to its end: {error}") from None
    return f"{done.stdout}\n{_COLOUR.sub('', done.stderr)}"


def _file(kind: str, **fields: Json) -> JsonObject:
    return {"apiVersion": _FILES_VERSION, "kind": kind, "metadata": {"name": _WITNESS}, **fields}


def _write(folder: Path, name: str, documents: Sequence[JsonObject]) -> str:
    path = folder / f"{name}.yaml"
    path.write_text("---\n".join(map(dump_yaml, documents)), encoding="utf-8")
    return path.name


def _read(folder: Path, suffix: str) -> Iterator[JsonObject]:
    """An object is saved again after each policy, so its last copy is the final one."""
    return (document.body for document in read_documents(sorted(folder.glob(f"*-{suffix}.yaml"))))


def _rows(output: str) -> dict[str, list[ReportRow]]:
    rows: dict[str, list[ReportRow]] = defaultdict(list)
    for report in _REPORT.findall(output):
        for result in orjson.loads(report).get("results") or ():
            row = ReportRow(*(result.get(key, "") for key in ("policy", "rule", "result", "message")))
            rows[result["resources"][0].get("uid", "")].append(row)
    return {
        uid: [row for row in listed if row.policy != _WITNESS]
        for uid, listed in rows.items()
        if any(row.policy == _WITNESS for row in listed)
    }


def _reason(output: str) -> str:
    logs = _REPORT.sub("", output)
    return next((found[1] for pattern in _REASONS if (found := re.search(pattern, logs))), "")
