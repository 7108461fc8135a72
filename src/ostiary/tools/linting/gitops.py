"""Finds mutations that Argo CD and Flux see as drift, and writes the ignore rules that stop the loop."""

from collections.abc import Iterator, Sequence

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.kinds import ApiResource
from ostiary.model.merge_keys import shape_of
from ostiary.model.patch import escape_token
from ostiary.model.values import Json
from ostiary.tools.linting.probes import Path, Trial, differences, show_path
from ostiary.tools.linting.problems import Problem

_MADE_BY_CONTROLLERS = ("Pod", "ReplicaSet", "ReplicationController", "")


def check_drift(trials: Sequence[Trial]) -> Iterator[Problem]:
    """Look at one rule's trials."""
    drift: dict[ApiResource, dict[Path, None]] = {}
    for trial in trials:
        resource = trial.probe.resource
        if resource.kind not in _MADE_BY_CONTROLLERS:
            for path, before, _ in differences(trial.probe.body, trial.once):
                if owned := _owned_part(path, before, resource):
                    drift.setdefault(resource, {})[owned] = None
    if drift:
        resource, paths = next(iter(drift.items()))
        message = (
            f"overwrites {show_path(next(iter(paths)))} where a {resource.kind}'s manifest sets it, so Argo CD and "
            "Flux see drift and apply the manifest again, without end; mutate only Pods, or have them ignore it"
        )
        yield Problem("gitops-loop", "warning", message, trials[0].active.rule.origin, _ignore_rules(drift))


def _owned_part(path: Path, before: Json, resource: ApiResource) -> Path:
    """Both tools leave alone what a manifest does not set, but own the whole of a list that has no merge key."""
    shape = shape_of(resource.api_version, resource.kind)
    for depth, step in enumerate(path):
        if isinstance(step, str):
            shape = shape.field(step)
        elif shape.list_type not in ("map", "set"):
            return path[:depth]
    return () if before is None else path[:-1] if isinstance(path[-1], tuple) else path


def _ignore_rules(drift: dict[ApiResource, dict[Path, None]]) -> str:
    argo = [
        {
            "group": kind.group,
            "kind": kind.kind,
            "jqPathExpressions": list(dict.fromkeys(show_path(path).replace("[]", "[]?") for path in paths)),
        }
        for kind, paths in drift.items()
    ]
    flux = [
        {"paths": list(map(_pointer, paths)), "target": {"kind": kind.kind}} for kind, paths in drift.items()
    ]
    application = {
        "spec": {"ignoreDifferences": argo, "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}
    }
    release = {"spec": {"driftDetection": {"ignore": flux}}}
    return (
        f"# Argo CD: in the Application\n{dump_yaml(application)}---\n"
        f"# Flux: in the HelmRelease, with a path for each item of a list\n{dump_yaml(release)}"
    )


def _pointer(path: Path) -> str:
    return "".join(f"/{step[0] if isinstance(step, tuple) else escape_token(step)}" for step in path)
