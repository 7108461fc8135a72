"""Reads one chainsaw-test.yaml and runs its steps. What the runner does not know fails the scenario."""

import re
import time
from functools import partial
from glob import escape, glob
from pathlib import Path

from ostiary.documents.yaml_reader import parse_documents
from ostiary.model.duration import SECOND, parse_duration
from tests.chainsaw.names import rename
from tests.chainsaw.operations import Cluster, Failure, poll
from tests.chainsaw.trees import evaluate, render
from tests.support.api_client import wait_for

_WRITES = ("apply", "create", "update", "patch")
_OFTEN_GENERATED = (("v1", "Secret"), ("v1", "ConfigMap"), ("networking.k8s.io/v1", "NetworkPolicy"))
_COMMON = ("timeout", "bindings", "template", "file", "resource")


def run_scenario(folder, api, patience=90):
    """Raise Failure unless it passes. An assertion with no timeout of its own gets `patience` seconds."""
    _clear_leftovers(folder, api)
    for test in _read(folder / "chainsaw-test.yaml"):
        _Run(folder, test, api, patience).run()


class _Run:
    def __init__(self, folder, test, api, patience):
        self._folder = folder
        self._test = test
        self._spec = _only(
            test["spec"],
            "steps",
            "concurrent",
            "description",
            "template",
            "bindings",
            "namespace",
            "timeouts",
        )
        self._cluster = Cluster(api, self._spec.get("namespace"))
        self._patience = patience

    def run(self):
        bindings = _bind(self._spec, {"test": self._test, "namespace": self._cluster.namespace})
        cleanups = []
        try:
            for number, step in enumerate(self._spec["steps"], 1):
                try:
                    self._run_step(step, bindings, cleanups)
                except Failure as failure:
                    raise Failure(f"step {number} ({step.get('name', '')}): {failure}") from None
        except BaseException as error:
            try:
                self._clean_up(cleanups)
            except Failure as later:
                error.add_note(str(later))
            raise
        self._clean_up(cleanups)

    def _clean_up(self, cleanups):
        try:
            for cleanup in reversed(cleanups):
                cleanup()
        finally:
            self._cluster.clean_up(30)

    def _run_step(self, step, bindings, cleanups):
        # `catch` only gathers evidence once a step has failed.
        _only(
            step, "name", "description", "use", "try", "catch", "finally", "cleanup", "bindings", "timeouts"
        )
        if "use" in step:
            use = _only(step["use"], "template", "with")
            template = _read(self._folder / use["template"])[0]["spec"]
            given = _bind(_only(use.get("with") or {}, "bindings"), _bind(step, bindings))
            self._run_step(template, given, cleanups)
            return
        run = partial(self._run_operations, step, _bind(step, bindings))
        cleanups.append(partial(run, "cleanup"))
        try:
            run("try")
        finally:
            run("finally")

    def _run_operations(self, step, bindings, section):
        timeouts = {**self._spec.get("timeouts", {}), **step.get("timeouts", {})}
        for operation in step.get(section) or ():
            for verb, given in operation.items():
                if verb != "description":
                    self._run_operation(verb, given, bindings, timeouts)

    def _run_operation(self, verb, given, bindings, timeouts):
        if verb == "sleep":
            time.sleep(_seconds(_only(given, "duration")["duration"]))
            return
        if verb not in (*_WRITES, "assert", "error", "delete"):
            raise Failure(f"unsupported operation: {verb}")
        bindings = _bind(given, bindings)
        written = given.get("timeout") or timeouts.get("apply" if verb in _WRITES else verb)
        timeout = _seconds(written) if written else 10 if verb in _WRITES else self._patience
        expectations = given.get("expect") or ()
        for body in self._objects(verb, given, bindings):
            if verb in _WRITES:
                dry_run = _only(given, *_COMMON, "expect", "dryRun").get("dryRun")
                poll(partial(self._cluster.write, verb, body, expectations, bindings, dry_run), timeout)
            elif verb == "delete":
                _only(given, *_COMMON, "expect", "ref", "deletionPropagationPolicy")
                propagation = given.get("deletionPropagationPolicy", "Background")
                self._cluster.delete(body, expectations, bindings, timeout, propagation)
            else:
                _only(given, *_COMMON)
                attempt = self._cluster.require if verb == "assert" else self._cluster.forbid
                poll(partial(attempt, body, bindings), timeout)

    def _objects(self, verb, given, bindings):
        if "ref" in given:
            metadata = render(
                _only(given["ref"], "apiVersion", "kind", "name", "namespace", "labels"), bindings
            )
            return [
                {"apiVersion": metadata.pop("apiVersion"), "kind": metadata.pop("kind"), "metadata": metadata}
            ]
        if "resource" in given:
            bodies = [given["resource"]]
        else:
            pattern = evaluate(given["file"], None, bindings)
            files = sorted(glob(f"{escape(str(self._folder))}/{pattern}"))
            if not files:
                raise Failure(f"no file matches {pattern}")
            bodies = [body for file in files for body in _read(Path(file))]
        if not given.get("template", self._spec.get("template", True)):
            return bodies
        if verb in _WRITES:
            return [render(body, bindings) for body in bodies]
        return [_render_address(body, bindings) for body in bodies]


def _render_address(body, bindings):
    """An assertion evaluates its other expressions itself, against the object that it finds."""
    metadata = body.get("metadata") or {}
    address = {
        key: render(metadata[key], bindings) for key in ("name", "namespace", "labels") if key in metadata
    }
    kind = {key: render(body[key], bindings) for key in ("apiVersion", "kind")}
    return {**body, **kind, "metadata": {**metadata, **address}}


def _clear_leftovers(folder, api):
    """Wait for earlier scenarios' namespaces that this one names too, and delete what they generated."""
    words = {word for file in folder.glob("*.y*ml") for word in re.findall(r"[\w-]+", file.read_text())}

    def settled():
        leaving = api.list("v1", "Namespace", fieldSelector="status.phase=Terminating")
        return not any(namespace["metadata"]["name"] in words for namespace in leaving)

    wait_for(settled, "earlier namespaces to go", timeout=120, interval=0.5)
    for api_version, kind in _OFTEN_GENERATED:
        if kind in words:
            for left in api.list(
                api_version, kind, "default", labelSelector="generate.kyverno.io/policy-name"
            ):
                api.delete(api_version, kind, left["metadata"]["name"], "default")


def _bind(holder, bindings):
    for binding in holder.get("bindings") or ():
        bindings = {**bindings, binding["name"]: render(binding["value"], bindings)}
    return bindings


def _only(holder, *known):
    if unknown := sorted(set(holder) - set(known)):
        raise Failure(f"unsupported field: {', '.join(unknown)}")
    return holder


def _read(path):
    # As in Chainsaw, the last of a repeated key counts.
    documents = parse_documents(rename(path.read_text()), str(path), on_duplicate=lambda _: None)
    bodies = [document.body for document in documents]
    return [
        item for body in bodies for item in (body["items"] if isinstance(body.get("items"), list) else [body])
    ]


def _seconds(duration):
    return parse_duration(duration) / SECOND
