"""`ostiary eval`: evaluates one CEL or JMESPath expression against each document of a file."""

import argparse
import json
from collections.abc import Callable

from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError, InputError, Origin, UsageError
from ostiary.model.request import Request, request_for
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import reviewed

EXAMPLES = """examples:
  ostiary eval 'object.spec.containers.map(c, c.image)' pod.yaml
  ostiary eval --jmespath 'spec.containers[].image' pod.yaml
  ostiary eval --jmespath 'request.userInfo.username' review.json
  ostiary eval 'quantity("1Gi").isGreaterThan(quantity("500Mi"))'

CEL reads the document as `object`, and JMESPath starts from it. Both also have `request`: the file's own
if it is an AdmissionReview, or else a CREATE. Lookups find the file's other documents.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("expression", metavar="EXPRESSION")
    add("file", nargs="?", metavar="FILE", help="YAML or JSON, or - for standard input")
    add("-r", "--resource", metavar="FILE", help="the same, as `apply` spells it")
    add("-l", "--language", choices=("cel", "jmespath"), default="cel", help="(default: cel)")
    add("--jmespath", action="store_true", help="short for --language jmespath")
    parser.no_effect(
        "--language",
        reason="with --jmespath",
        when=lambda given: given.jmespath and given.language != "jmespath",
    )
    add("-o", "--output-format", choices=("json", "yaml"), default="json", help="(default: json)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.file and arguments.resource:
        raise UsageError("name one file")
    is_jmespath = arguments.jmespath or arguments.language == "jmespath"
    evaluate = (_jmespath if is_jmespath else _cel)(arguments.expression)
    path = arguments.file or arguments.resource
    documents = read_documents([path]) if path else [Document(None)]
    if not documents:
        raise InputError("holds no document", Origin(path))
    facts = FileFacts(document.body for document in documents)
    for number, document in enumerate(documents):
        try:
            value = evaluate(Context(_request(document), facts))
        except (EvalError, BudgetExceeded) as error:
            raise InputError(str(error), document.origin()) from None
        if arguments.output_format == "json":
            print(json.dumps(value, indent=2, ensure_ascii=False))
        else:
            print(("---\n" if number else "") + dump_yaml(value).removesuffix("...\n"), end="")
    return 0


def _request(document: Document) -> Request:
    if document.kind == "AdmissionReview":
        request = Field.root(document)["request"].required()
        reviewed(request)
        return Request(request.mapping())
    return request_for(document.body) if document.kind else request_for({}).with_object(document.body)


def _cel(source: str) -> Callable[[Context], Json]:
    from ostiary.lang.cel.compiler import compile_cel
    from ostiary.lang.cel.environment import KUBERNETES, KYVERNO, PATCHES, Environment
    from ostiary.lang.cel.values import to_json

    names = frozenset(("object", "oldObject", "request", "namespaceObject"))
    program = compile_cel(source, Environment(names, KUBERNETES + KYVERNO + PATCHES))
    return lambda context: to_json(program.run(root_scope(context)))


def _jmespath(source: str) -> Callable[[Context], Json]:
    from ostiary.lang.jmespath.compiler import compile_jmespath, compile_query

    query = compile_query(source)
    reads_request = "request" in (compile_jmespath(source).reads or ())

    def evaluate(context: Context) -> Json:
        data = context.request.subject
        if reads_request and isinstance(data, dict):
            data = {"request": context.request.raw} | data
        return query(data, context)

    return evaluate
