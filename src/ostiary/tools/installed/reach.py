"""Which requests an installed gateway gets to judge."""

from ostiary.cluster.break_glass.namespaces import outside_spared
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.engine.matching import matches
from ostiary.ir.match import AllOf, Labels, NamespaceLabels
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.selectors import Selector
from ostiary.model.values import JsonObject, dig
from ostiary.tools.installed.gateway import InstalledGateway

_CONDITIONS = Environment(frozenset({"object", "oldObject", "request"}))


class GatewayReach:
    def __init__(self, gateway: InstalledGateway) -> None:
        settings, where = gateway.settings, gateway.installation
        self._spared = outside_spared(where)["values"] if where else ()
        self._exclusions = gateway.exclusions
        namespaces, objects = _selector(settings.namespace_selector), _selector(settings.object_selector)
        self._selected = AllOf((Labels(objects, or_old=True), NamespaceLabels(namespaces)))
        self._conditions = [
            compile_cel(each["expression"], _CONDITIONS) for each in settings.match_conditions
        ]

    def covers(self, context: Context) -> bool:
        request = context.request
        user = dig(request.raw, "userInfo", "username") or "", dig(request.raw, "userInfo", "groups") or ()
        if request.namespace in self._spared or (
            self._exclusions and self._exclusions.skips(request.route, request.namespace, request.name, *user)
        ):
            return False
        return matches(self._selected, context) and not any(
            _is_false(each, context) for each in self._conditions
        )


def _selector(written: JsonObject) -> Selector:
    return read_selector(Field.root(Document(written)))


def _is_false(condition: Program, context: Context) -> bool:
    try:
        return condition.run(root_scope(context)) is False
    except (EvalError, BudgetExceeded):
        return False
