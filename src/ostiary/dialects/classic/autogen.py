"""Derives, from a rule about Pods, the same rule about the controllers that make them."""

from collections.abc import Iterator, Sequence

from ostiary.dialects.classic.expressions import CEL_KEYS, DATA_KEYS
from ostiary.dialects.classic.matching import filters_of, kind_fields, parse_kind
from ostiary.documents.fields import Field
from ostiary.lang.jmespath.parser import tokens
from ostiary.lang.jmespath.templates import MARK, Marked
from ostiary.model.pod_controllers import POD_CONTROLLERS, PodController
from ostiary.model.values import Json, JsonObject, dig

ANNOTATION = "pod-policies.kyverno.io/autogen-controllers"

Template = tuple[str, ...]

_MAX_NAME_LENGTH = 63
_BY_KIND = {each.kind: each for each in POD_CONTROLLERS}


def controllers_for(policy: Field) -> list[PodController]:
    """None, if any rule picks objects in a way that would mean something else for a controller."""
    written = policy["metadata"]["annotations"][ANNOTATION].text() or "all"
    kinds = {kind.strip() for kind in written.split(",")} - {"", "none", "Pod"}
    if "all" in kinds:
        kinds = kinds - {"all"} | set(_BY_KIND)
    if not all(map(_allows_autogen, policy["spec"]["rules"])):
        return []
    # Any other kind is a custom one, with its template where a Deployment has it.
    return [_BY_KIND.get(kind) or PodController("*", "*", "", kind) for kind in sorted(kinds)]


def _allows_autogen(rule: Field) -> bool:
    if rule["generate"].value or _has_json_patch(rule["mutate"]):
        return False
    for part in (*filters_of(rule["match"]), *filters_of(rule["exclude"])):
        resources = part["resources"]
        if any(resources[key].value for key in ("name", "names", "annotations")) or resources["selector"]:
            return False
        if len(resources["kinds"].texts()) > 1 and any(
            parse_kind(each).kind == "Pod" for each in resources["kinds"]
        ):
            return False
    return True


def _has_json_patch(field: Field) -> bool:
    return bool(field["patchesJson6902"].value) or any(map(_has_json_patch, field["foreach"]))


def _is_pod(field: Field) -> bool:
    kind = parse_kind(field)
    return (kind.kind, kind.subresource) == ("Pod", "") and kind.group in ("*", "")


def derived_rules(rule: Field, controllers: Sequence[PodController]) -> Iterator[JsonObject]:
    """Yield the rule for the controllers with a plain template, and the one for CronJobs."""
    excluded = list(kind_fields(rule["exclude"]))
    if (
        rule["name"].text().startswith("autogen-")
        or rule["mutate"]["targets"].value
        or rule["validate"]["manifests"].value
        or not any(map(_is_pod, kind_fields(rule["match"])))
        or (excluded and not any(map(_is_pod, excluded)))
    ):
        return
    for prefix, cron in (("autogen-", False), ("autogen-cronjob-", True)):
        if group := [each for each in controllers if (each.kind == "CronJob") is cron]:
            kinds = [_in_any_version(each) for each in group]
            blocks = {key: _aimed(rule[key], kinds) for key in ("match", "exclude") if rule[key]}
            name = (prefix + rule["name"].text())[:_MAX_NAME_LENGTH]
            yield _rewritten(rule.value, group[0].template) | blocks | {"name": name}


def _in_any_version(controller: PodController) -> str:
    return controller.kind if controller.group == "*" else f"{controller.group}/*/{controller.kind}"


def _aimed(block: Field, kinds: list[str]) -> JsonObject:
    aimed = block.mapping() | {
        key: [_aimed(part, kinds) for part in block[key]] for key in ("any", "all") if block[key]
    }
    if any(map(_is_pod, block["resources"]["kinds"])):
        aimed["resources"] = block["resources"].mapping() | {"kinds": kinds}
    return aimed


def _rewritten(value: Json, template: Template, key: str = "", in_data: bool = False) -> Json:
    if isinstance(value, str):
        return _rewrite_text(value, template, key if not in_data else "")
    if isinstance(value, list):
        return [_rewritten(item, template, key, in_data) for item in value]
    if not isinstance(value, dict):
        return value
    rewritten = {}
    for name, item in value.items():
        if not in_data and name in CEL_KEYS:
            from ostiary.dialects.admission.template_rewrite import rewrite_expressions

            rewritten[name] = rewrite_expressions(item, template)
        elif (key, name) == ("validate", "assert") and not in_data and item:
            from ostiary.dialects.classic.assertions import about_template

            rewritten[name] = about_template(item, template)
        else:
            inner = _rewritten(item, template, name, in_data or name in DATA_KEYS)
            about_pod = (
                key in ("validate", "mutate")
                or name == "patchStrategicMerge"
                or value.get("elementScope") is False
            )
            if (
                inner
                and not in_data
                and about_pod
                and name in ("pattern", "anyPattern", "patchStrategicMerge")
            ):
                inner = (
                    [_nested(each, template) for each in inner]
                    if name == "anyPattern"
                    else _nested(inner, template)
                )
            rewritten[_rewrite_text(name, template, "")] = inner
    return rewritten


def _nested(overlay: Json, template: Template) -> Json:
    return {template[0]: _nested(overlay, template[1:])} if template else overlay


def _rewrite_text(text: str, template: Template, key: str) -> str:
    if "request" not in text:
        return text
    # A template has no namespace. It has no name either, but only a message is better off with the controller's.
    kept = ("namespace", "name") if key == "message" else ("namespace",)
    marked = Marked(text)
    outer = _rewrite_expression(marked.text, template, kept) if key in ("list", "jmesPath") else marked.text
    return marked.restore(outer, lambda body: _rewrite_expression(body, template, kept))


def _rewrite_expression(source: str, template: Template, kept: Sequence[str]) -> str:
    """Go by tokens, so that strings stay as they are. So does `request."object"`, the known way to opt out."""
    plain = MARK.sub("_", " " + source[1:] if source.startswith("-") else source)
    found = tokens(plain)
    words = [token["value"] if token["type"] in ("unquoted_identifier", "dot") else "" for token in found]
    for at in reversed(range(len(words) - 4)):
        first, dot, second, other_dot, part = words[at : at + 5]
        if (
            (first, dot, other_dot) == ("request", ".", ".")
            and second in ("object", "oldObject")
            and words[at - 1] != "."
        ):
            own = part == "metadata" and any(words[at + 5 : at + 7] == [".", key] for key in kept)
            if part in ("spec", "metadata") and not own:
                start = found[at + 4]["start"]
                source = f"{source[:start]}{'.'.join(template)}.{source[start:]}"
    return source


def as_stored(rule: JsonObject) -> JsonObject:
    """A rule with the defaults that `status.autogen` shows."""
    stored = {"skipBackgroundRequests": True} | rule
    stored |= {
        key: {"resources": {}} | _in_current_versions(rule[key])
        for key in ("match", "exclude")
        if key in rule
    }
    if rule.get("validate"):
        stored["validate"] = {"allowExistingViolations": True} | rule["validate"]
    return stored


def _in_current_versions(block: JsonObject) -> JsonObject:
    shown = block | {
        key: list(map(_in_current_versions, block[key])) for key in ("any", "all") if block.get(key)
    }
    if kinds := dig(block, "resources", "kinds"):
        current = {
            _in_any_version(each): f"{each.group}/{each.version}/{each.kind}" for each in POD_CONTROLLERS
        }
        shown["resources"] = block["resources"] | {
            "kinds": [current.get(kind, kind).lstrip("/") for kind in kinds]
        }
    return shown
