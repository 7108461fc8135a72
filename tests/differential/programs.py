"""Runs `kyverno apply` and `ostiary apply` on the same documents, and reads their answers into one form."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from ostiary.documents.files import read_documents
from tests.support.command import ostiary
from tests.support.needs import program


class Applied(NamedTuple):
    """Resources are known by name, so give each a name of its own. A rule that does not match has no result."""

    statuses: dict  # by (policy, rule, resource name); the rule of a CEL policy is ""
    messages: dict  # by the same key
    objects: dict  # by resource name, after all mutations; empty unless asked for
    output: str  # all but the report


def offline(name, *words, stdin=None, timeout=540):
    """Run a real program with no network, since policies name outside hosts."""
    command = [program("unshare"), "-rn", program(name), *map(str, words)]
    return subprocess.run(command, input=stdin or "", capture_output=True, text=True, timeout=timeout)


def kyverno_apply(policies, resources, **given):
    """Mind that the program passes over a classic policy that it finds invalid; `output` then names it."""

    def run(words):
        done = offline("kyverno", *words, "--continue-on-fail")
        return done.stdout, done.stderr

    return _apply(run, policies, resources, **given)


def ostiary_apply(policies, resources, **given):
    return _apply(lambda words: ostiary(*words)[1:], policies, resources, **given)


def _apply(run, policies, resources, *, exceptions=(), values=None, user=None, flags=(), objects=False):
    """Each argument holds decoded documents: `values` is a values file, and `user` a UserInfo."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = ["apply", _write(folder / "policies.yaml", policies), "-p", "--output-format", "json", *flags]
        for flag, documents in (("-r", resources), ("-e", exceptions), ("-f", values), ("-u", user)):
            if documents:
                listed = [documents] if isinstance(documents, dict) else documents
                words += [flag, _write(folder / f"{flag[1]}.yaml", listed)]
        out, err = run([*words, "-o", folder / "out"] if objects else words)
        statuses, messages, rest = _read_reports(out)
        return Applied(statuses, messages, _read_objects(folder / "out"), rest + err)


def _write(path, documents):
    path.write_text("\n---\n".join(json.dumps(each, ensure_ascii=False, indent=1) for each in documents))
    return path


def _read_reports(out):
    statuses, messages, rest = {}, {}, []
    for line in out.splitlines():
        before, brace, after = line.partition('{"')
        if 'apiVersion":"openreports.io/' not in after[:80]:
            rest.append(line)
            continue
        rest.append(before)
        for result in json.loads(brace + after).get("results") or ():
            rule = result.get("rule", "") if result["source"] == "kyverno" else ""
            key = (result["policy"], rule, result["resources"][0].get("name", ""))
            statuses[key], messages[key] = result["result"], result.get("message", "")
    return statuses, messages, "\n".join(rest)


def _read_objects(folder):
    """Kyverno saves an object once for each policy, and leaves out one that no mutating policy matched."""
    documents = read_documents(sorted(folder.glob("*-mutated.yaml")))
    return {document.name: document.body for document in documents}
