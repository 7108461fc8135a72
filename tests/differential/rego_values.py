"""Asks `opa` and our compiler for the values of Rego rules. Modules are read as v0, as Gatekeeper reads them."""

import base64
import json
import tempfile
from pathlib import Path

from ostiary.lang.rego.compiler import compile_rego
from ostiary.lang.rego.values import UNDEFINED, to_json
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from tests.differential.programs import offline

ERROR, REFUSED, ILL_TYPED = "an error", "refused", "refused for its types"


def opa_values(modules, questions, data=None):
    """Answer each (rule's path, input) with ERROR, `[]` for undefined, or `[value]`.

    Each question is a test of its own, so that an error ends no other. Inputs are stored as text, since
    a `with` in a module would change one that is stored as data.
    """
    tests = [
        f"test_{at} {{ given := json.unmarshal(data.inputs[{at}]); "
        f"found := [x | x := {path} with input as given]; print(json.marshal(found)) }}"
        for at, (path, _) in enumerate(questions)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = _saved(name, [*modules, "\n".join(["package questions", *tests])])
        (folder / "data.json").write_text(
            json.dumps({"inputs": [json.dumps(given) for _, given in questions]} | (data or {}))
        )
        done = offline("opa", "test", "--v0-compatible", "-v", "--format=json", "--timeout=5m", folder)
    assert done.stdout.startswith("["), done.stdout[:2000] + done.stderr[:2000]
    results = {result["name"]: result for result in json.loads(done.stdout)}
    return [_answer(results[f"test_{at}"]) for at in range(len(questions))]


def _answer(result):
    return ERROR if "error" in result else json.loads(base64.b64decode(result["output"]))


def opa_refusals(modules):
    """REFUSED or ILL_TYPED by position, for each module that does not compile. `opa` stops at one stage's faults."""
    refused = {}
    with tempfile.TemporaryDirectory() as name:
        folder = _saved(name, modules)
        while (
            done := offline("opa", "check", "--v0-compatible", "-m", "-1", "--format=json", folder)
        ).returncode:
            for error in json.loads(done.stdout or done.stderr)["errors"]:
                file = Path(error["location"]["file"])
                file.unlink(missing_ok=True)
                refused[int(file.stem)] = ILL_TYPED if error["code"] == "rego_type_error" else REFUSED
    return refused


def _saved(name, modules):
    for at, module in enumerate(modules):
        Path(name, f"{at}.rego").write_text(module)
    return Path(name)


def our_value(modules, rule, given, data=None):
    try:
        program = compile_rego(tuple(modules), rule).program
    except SourceError:
        return REFUSED
    scope = root_scope(Context(request_for({}), FactTable())).child({"input": given, "data": data or {}})
    try:
        value = program.run(scope)
    except EvalError:
        return ERROR
    return [] if value is UNDEFINED else [to_json(value)]
