"""What the trees of conditions tell: whether one is constant, and which fields they name."""

from ostiary.analysis.chance import may_vary
from ostiary.analysis.lookups import lookups
from ostiary.analysis.reads import paths_read
from ostiary.analysis.walk import Tree, cel_nodes, jmespath_nodes
from ostiary.backends.python.bindings import compile_expression
from ostiary.facts.files import FileFacts
from ostiary.ir.bindings import Condition
from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree as jmespath
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.request import request_for
from ostiary.model.values import Json


def constant_value(condition: Condition) -> Json:
    """What a condition gives for every request, or None if that may vary."""
    if paths_read(condition) or may_vary(condition) or any(lookups(condition)):
        return None
    try:
        return compile_expression(condition.test).run(root_scope(Context(request_for({}), FileFacts())))
    except (EvalError, BudgetExceeded):
        return None


def named_keys(root: Tree) -> set[str]:
    """The fields that the expressions select, and the strings that they may use as keys."""
    keys: set[str] = set()
    for node, _ in (*cel_nodes(root), *jmespath_nodes(root)):
        if isinstance(node, cel.Select):
            keys.add(node.field)
        elif isinstance(node, cel.Literal | jmespath.Literal):
            values = node.value if isinstance(node.value, list) else [node.value]
            keys.update(each for each in values if isinstance(each, str))
    return keys
