"""What mutations are written with. `Object{...}` and `JSONPatch{...}` give plain maps."""

from ostiary.lang.cel.declarations import Budget, Library
from ostiary.lang.cel.libraries.strings import pay_for

LIBRARY = Library()
LIBRARY.objects |= {"Object": None, "JSONPatch": ("op", "path", "from", "value")}


@LIBRARY.function("jsonpatch.escapeKey")
def escape_key(budget: Budget, key: str) -> str:
    return pay_for(budget, key).replace("~", "~0").replace("/", "~1")
