from ostiary.lang.rego.compiler import compile_rego
from ostiary.lang.scope import Context, root_scope
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for


def evaluate(rules, *libraries, given=None, data=None):
    """The value of the rule `p`."""
    program = compile_rego((f"package t\n{rules}", *libraries), "p").program
    context = Context(request_for({"apiVersion": "v1", "kind": "Pod"}), FactTable(), now=1_700_000_000)
    return program.run(root_scope(context).child({"input": given, "data": data or {}}))
