"""Rego against regopy, on the cases of Gatekeeper's library where regopy finds as many violations.

Each side has its modules compiled and the input in its own form beforehand; only the query is timed.
"""

import json
from collections.abc import Callable, Iterator

from benchmarks.harness import CORPUS, Report, interleave, microseconds_each
from ostiary.documents.files import read_documents
from ostiary.lang.rego.compiler import compile_rego
from ostiary.lang.rego.parser import parse
from ostiary.lang.rego.values import to_json
from ostiary.lang.scope import BUDGET, Context, root_scope
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.values import Json

Query = Callable[[], Json]


def run(report: Report) -> None:
    report.section("Rego: Gatekeeper's library, without the cases that need an inventory")
    pairs = [(_ours(*case), _theirs(*case)) for case in _cases()]
    agreed = [(ours, theirs) for ours, theirs in pairs if theirs and _agree(ours, theirs)]
    report.figure(f"cases of {len(pairs)} on which regopy finds as many violations", len(agreed))
    times = interleave(
        {
            "ours": microseconds_each(lambda: [ours() for ours, _ in agreed], len(agreed)),
            "regopy": microseconds_each(lambda: [theirs() for _, theirs in agreed], len(agreed)),
        }
    )
    report.figure("Ostiary, a query", times["ours"], "µs")
    report.figure("regopy, a query", times["regopy"], "µs")
    report.figure("times faster than regopy", times["regopy"] / times["ours"], at_least=10)


def _cases() -> Iterator[tuple[tuple[str, ...], Json]]:
    for path in sorted((CORPUS / "gatekeeper-library").rglob("suite.yaml")):

        def body(relative: str, folder=path.parent) -> Json:
            return read_documents([folder / relative])[0].body

        for test in body(path.name)["tests"]:
            target = body(test["template"])["spec"]["targets"][0]
            source = next(
                (each["source"] for each in target.get("code", []) if each["engine"] == "Rego"), target
            )
            parameters = body(test["constraint"]).get("spec", {}).get("parameters", {})
            for case in (case for case in test["cases"] if not case.get("inventory")):
                subject = body(case["object"])
                given = subject["request"] if subject["kind"] == "AdmissionReview" else {"object": subject}
                review = request_for(given["object"]).raw | given
                yield (source["rego"], *source.get("libs", [])), {"review": review, "parameters": parameters}


def _ours(modules: tuple[str, ...], given: Json) -> Query:
    evaluate = compile_rego(modules, "violation").program.run
    context = Context(request_for(given["review"]["object"]), FactTable())
    scope = root_scope(context).child({"input": given, "data": {}})

    def query() -> Json:
        context.budget = BUDGET
        return evaluate(scope)

    return query


_bundles: dict[tuple[str, ...], Json] = {}


def _theirs(modules: tuple[str, ...], given: Json) -> Query | None:
    from regopy import Interpreter, LogLevel, RegoError

    entry = "/".join((*parse(modules[0]).package, "violation"))
    if modules not in _bundles:
        builder = Interpreter()
        builder.log_level = LogLevel.NONE
        try:
            for number, text in enumerate(modules):
                builder.add_module(f"{number}.rego", text)
            built = builder.build(None, [entry])
            _bundles[modules] = built if built.ok() else None
        except RegoError:
            _bundles[modules] = None
    if (bundle := _bundles[modules]) is None:
        return None
    interpreter = Interpreter()
    interpreter.log_level = LogLevel.NONE
    interpreter.set_input_term(json.dumps(given))
    return lambda: interpreter.query_bundle_entrypoint(bundle, entry)


def _agree(ours: Query, theirs: Query) -> bool:
    from regopy import RegoError

    try:
        output = theirs()
        found = json.loads(str(output) if output.ok() else "{}")["expressions"][0]
    except (RegoError, ValueError, LookupError):
        return False
    return len(found) == len(to_json(ours()))
