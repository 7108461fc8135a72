"""A dialect checks each expression once, and the backend needs nothing but the IR."""

import gc

import msgspec

from ostiary.backends.python.rules import compile_rule
from ostiary.ir.policy import Policy
from ostiary.lang.cel import compiler
from ostiary.lang.precompiled import PRECOMPILED
from ostiary.lang.scope import Context, root_scope
from ostiary.model.request import request_for
from tests.support.cel_policies import checks, compiled, named, pod, policy


def lowered(**spec):
    (found,) = compiled(policy("ValidatingAdmissionPolicy", **spec)).policies
    return found


def test_no_expression_is_checked_twice_however_many_there_are(monkeypatch):
    checked, check = [], compiler.check
    monkeypatch.setattr(
        compiler, "check", lambda source, *rest: checked.append(source) or check(source, *rest)
    )
    sources = [f"object.once == {number}" for number in range(compiler.compile_cel.cache_info().maxsize + 1)]
    compile_rule(lowered(validations=checks(*sources)).rules[0])
    assert checked == sources


def test_a_program_is_let_go_with_its_policy():
    def is_kept():
        return any(getattr(node, "source", "") == "object.passing" for node in PRECOMPILED)

    kept = lowered(variables=named(v="object.passing"), validations=checks("true"))
    compile_rule(kept.rules[0])
    assert is_kept()
    del kept
    gc.collect()
    assert not is_kept()


def test_a_decoded_policy_compiles_without_its_dialect():
    spec = {
        "variables": named(name="object.metadata.name"),
        "validations": checks("variables.name == 'decoded'"),
    }
    encoded = msgspec.json.encode(lowered(**spec))
    code = compile_rule(msgspec.json.decode(encoded, type=Policy).rules[0])
    scopes = (
        root_scope(Context(request_for(pod(name)), None)).bind(code.layers) for name in ("decoded", "other")
    )
    assert [code.checks[0].test.run(scope) for scope in scopes] == [True, False]
