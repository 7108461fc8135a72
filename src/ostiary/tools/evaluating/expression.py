"""Evaluates one CEL or JMESPath expression against each document of a file."""

from collections.abc import Callable, Iterator

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError, InputError, Origin
from ostiary.model.request import Request, request_for
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import reviewed


def values_of(expression: str, path: str | None, *, is_jmespath: bool) -> Iterator[Json]:
    """With no file, it is evaluated once, against null."""
    evaluate = (_jmespath if is_jmespath else _cel)(expression)
    documents = read_documents([path]) if path else [Document(None)]
    if path and not documents:
        raise InputError("holds no document", Origin(path))
    return _evaluated(evaluate, documents, _request)


def query_values(query: str, documents: list[Document]) -> Iterator[Json]:
    """Evaluate JMESPath on each document as it is written, even if it is a list or an AdmissionReview."""
    from ostiary.lang.jmespath import interpreter, parser, values

    tree = parser.parse(query)

    def evaluate(context: Context) -> Json:
        value = interpreter.evaluate(tree, root_scope(context), context.request.object)
        # As in a policy's variable, a missing key is an error.
        return values.unresolved(value, query) if isinstance(value, values.Missing) else value

    return _evaluated(evaluate, documents, _holding)


def _evaluated(
    evaluate: Callable[[Context], Json], documents: list[Document], request: Callable[[Document], Request]
) -> Iterator[Json]:
    facts = FileFacts(document.body for document in documents)
    for document in documents:
        try:
            yield evaluate(Context(request(document), facts))
        except (EvalError, BudgetExceeded) as error:
            raise InputError(str(error), document.origin()) from None


def _request(document: Document) -> Request:
    if document.kind == "AdmissionReview":
        request = Field.root(document)["request"].required()
        reviewed(request)
        return Request(request.mapping())
    return request_for(document.body) if document.kind else _holding(document)


def _holding(document: Document) -> Request:
    return request_for({}).with_object(document.body)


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
