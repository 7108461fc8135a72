"""The words of a denial and a warning, for each Wording."""

from msgspec import Struct

from ostiary.model.result import Wording


class Phrases(Struct, frozen=True):
    """Format strings. Those about one result may use `kind`, `policy`, `rule`, `binding`, `outcome` and `message`."""

    warning: str  # about one result
    cause: str | None  # about one result; with None the causes are YAML, by policy and then by rule
    separator: str | None = "\n"  # between causes; with None only the first is told
    denial: str = "{causes}"  # may also use the object's `kind`, `namespace` and `name`
    reason: str = ""  # the StatusReason, if no result has one and no other wording denies
    fields: str = "\n  {name}: {fields}"  # after the denial, for each result that names the fields at fault
    logs_audits: bool = False  # audited failures go to the API server's audit log


_POLICY = "Policy {policy} {outcome}: {message}"
_CONSTRAINT = "[{policy}] {message}"

# In the order in which a denial tells them.
PHRASES = {
    Wording.BINDING: Phrases(
        "Validation failed for {kind} '{policy}'{binding}: {message}",
        "{kind} '{policy}'{binding} denied request: {message}",
        separator=None,
        reason="Invalid",
        logs_audits=True,
    ),
    Wording.POLICY: Phrases(_POLICY, _POLICY, separator="; "),
    Wording.MUTATION: Phrases(
        _POLICY,
        "Policy {policy}: {message}",
        separator=" ",
        denial="Resource: {namespace}/{name}, Kind: {kind}, Errors: [{causes}]",
    ),
    Wording.CONSTRAINT: Phrases(_CONSTRAINT, _CONSTRAINT, reason="Forbidden"),
    Wording.RULES: Phrases(
        "policy {policy}.{rule}: {message}",
        None,
        denial="\n\nresource {kind}/{namespace}/{name} was blocked due to the following policies \n\n{causes}",
        fields="# {name}: {fields}\n",  # a comment, since tools read the causes as YAML
    ),
}
