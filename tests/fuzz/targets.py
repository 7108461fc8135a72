"""What the fuzzer calls. Each target takes any bytes, and raises only when it has found a fault of ours."""

import copy
from contextlib import suppress
from functools import cache

import orjson

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents, unwrap_list
from ostiary.documents.yaml_reader import parse_documents
from ostiary.engine.evaluation import mutate, plan, sweep, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.engine.verdict import ReviewedObject, decide
from ostiary.facts.files import FileFacts
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import KYVERNO, Environment
from ostiary.lang.jmespath.compiler import compile_jmespath, compile_node
from ostiary.lang.jmespath.templates import parse_template
from ostiary.lang.program import Program
from ostiary.lang.rego.compiler import compile_rego
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError, InputError, SourceError
from ostiary.model.request import Request, request_for
from ostiary.starter import starter_documents
from ostiary_gateway.envelope import decode_envelope
from ostiary_loadtest.traffic.mix import pod_samples
from tests.support.needs import ROOT

_ODD_VALUES = (
    None,
    True,
    0,
    -1,
    1.5,
    "",
    "*",
    "x",
    "{{ x }}",
    "{{ @ }}",
    "$(../x)",
    [],
    [[]],
    ["x"],
    [{}],
    {},
    {"x": 1},
)


@cache
def sample_pod():
    return pod_samples(1)[0].review["request"]["object"]


@cache
def _snapshot():
    loaded = compile_documents([*starter_documents(), *read_documents(ROOT.glob("examples/*/policy.yaml"))])
    return Snapshot(loaded.policies)


def _run(compile_text, data):
    with suppress(SourceError, EvalError, BudgetExceeded):
        program = compile_text(data.decode(errors="ignore"))
        scope = root_scope(Context(request_for(sample_pod()), FileFacts()))
        program.run(scope.child({"input": {"review": scope["request"]}, "data": {}}))


def yaml(data):
    with suppress(InputError):
        for document in parse_documents(data.decode(errors="ignore"), "fuzzed.yaml"):
            orjson.dumps([each.body for each in unwrap_list(document)])


def cel(data):
    _run(lambda text: compile_cel(text, Environment(frozenset({"object", "request"}), KYVERNO)), data)


def jmespath(data):
    _run(compile_jmespath, data)
    _run(lambda text: Program(compile_node(parse_template(text))), data)


def rego(data):
    _run(lambda text: compile_rego((text,), "violation").program, data)


def policy(data):
    """JSON documents, then after a zero byte, directions for spoiling them."""
    bodies = _spoiled(data)
    if isinstance(bodies, list):
        with suppress(InputError):
            loaded = compile_documents(Document(body) for body in bodies)
            _evaluate(Snapshot(loaded.policies, loaded.exceptions), request_for(sample_pod()))


def review(data):
    """What the front lets through, a worker must be able to judge."""
    body = orjson.dumps(_spoiled(data)) if b"\0" in data else data
    try:
        envelope, decoded = decode_envelope(body), orjson.loads(body)
    except ValueError:
        return
    request = Request(decoded["request"])
    assert request.route == envelope.request.route
    _evaluate(_snapshot(), request)


def _evaluate(snapshot, request):
    untouched = copy.deepcopy(request.raw)
    for start in (validate, mutate, plan, sweep):
        results = start(snapshot, Context(request, FileFacts(), now=1e9, seed=b"1" * 32)).finish()
        quick = start(snapshot.fast(groups=()), Context(request, FileFacts(), 1e9, b"1" * 32)).finish()
        if faults := [each.message for each in results if "internal error" in each.message]:
            raise AssertionError(faults[0])
        assert decide(results, ReviewedObject("", "", "")) == decide(quick, ReviewedObject("", "", ""))
    assert request.raw == untouched


def _spoiled(data):
    """Byte edits seldom leave JSON valid, so each three further bytes replace or remove one value."""
    text, _, directions = data.partition(b"\0")
    try:
        root = [orjson.loads(text)]
    except ValueError:
        return None
    for high, low, choice in zip(*[iter(directions[:12])] * 3, strict=False):
        places = list(_places(root))
        holder, key = places[(high << 8 | low) % len(places)]
        if choice < 200 or holder is root:
            holder[key] = copy.deepcopy(_ODD_VALUES[choice % len(_ODD_VALUES)])
        else:
            del holder[key]
    return root[0]


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from _places(item)


TARGETS = {each.__name__: each for each in (yaml, cel, jmespath, rego, policy, review)}
