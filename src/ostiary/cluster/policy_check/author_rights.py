"""Checks that whoever applies a namespaced policy may do all that it has Ostiary do."""

import asyncio
from typing import NamedTuple

from ostiary.dialects.traits import TENANT_GROUPS
from ostiary.ir.rights import ANY, Right
from ostiary.ir.summary import PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.discovery import Served
from ostiary.kube.resources import ACCESS_REVIEWS
from ostiary.model.kinds import guess_plural
from ostiary.model.values import JsonObject

_RBAC = "rbac.authorization.k8s.io"
_WRITES = ("create", "update", "patch")
_MOST_QUESTIONS = 256
_AT_A_TIME = 16


class _Question(NamedTuple):
    """The resourceAttributes of a SubjectAccessReview."""

    verb: str
    group: str
    resource: str
    subresource: str = ""
    name: str = ""

    def __str__(self) -> str:
        what = "any resource" if self.resource == ANY else "/".join(filter(None, self[2:4]))
        group = f" ({self.group})" if self.group not in ("", ANY) else ""
        verb = "do everything to" if self.verb == ANY else self.verb
        return f"{verb} {what}{group}" + (f' "{self.name}"' if self.name else "")


async def author_problems(client: Client, policy: PolicySummary, author: JsonObject) -> list[str]:
    """Say what the author, an AdmissionRequest's userInfo, may not do."""
    namespace = policy.ref.namespace

    async def may(question: _Question) -> bool:
        spec: JsonObject = {key: author[key] for key in ("groups", "uid", "extra") if key in author}
        spec |= {
            "user": author.get("username"),
            "resourceAttributes": question._asdict() | {"namespace": namespace},
        }
        return bool((await client.create(ACCESS_REVIEWS, {"spec": spec}))["status"]["allowed"])

    if not policy.rights or await may(_Question(ANY, ANY, ANY)):
        return []
    await client.discovery.refresh()
    served = await client.discovery.served()
    causes: dict[_Question, str] = {}
    for right in policy.rights:
        causes = dict.fromkeys(_questions(right, served), right.cause) | causes
        if len(causes) > _MOST_QUESTIONS:
            return [f"{policy.ref} needs over {_MOST_QUESTIONS} rights, which is too many to check; split it"]
    questions, lacking = list(causes), []
    for start in range(0, len(questions), _AT_A_TIME):
        batch = questions[start : start + _AT_A_TIME]
        answers = await asyncio.gather(*map(may, batch))
        lacking += [question for question, allowed in zip(batch, answers, strict=True) if not allowed]
    return [
        f"{policy.ref}: {causes[question]}: {author.get('username')} may not {question} in namespace "
        f'"{namespace}", so their policy may not either; {_remedy(question)}'
        for question in lacking
    ]


def _remedy(question: _Question) -> str:
    if ANY in (question.group, question.resource):
        return "name the apiVersion and the kind outright, or have someone with that right apply it"
    return "have someone with that right apply it"


def _questions(right: Right, served: list[Served]) -> list[_Question]:
    name, _, subresource = right.resource.partition("/")
    places = {
        (each.group, each.plural)
        for each in (item.resource for item in served)
        if right.group in (ANY, each.group) and name.lower() in (each.plural, each.kind.lower())
    }
    # Its CRD may come later.
    places = places or {(right.group, name if name == name.lower() else guess_plural(name))}
    questions = []
    for group, plural in sorted(places):
        # RBAC cannot limit these two to a name.
        questions += [
            _Question(verb, group, plural, subresource, "" if verb in ("create", "list") else right.name)
            for verb in right.verbs
        ]
        if any(verb in _WRITES for verb in right.verbs):
            questions += _to_pass_rights_on(group, plural)
    return questions


def _to_pass_rights_on(group: str, plural: str) -> list[_Question]:
    """The API server holds a role or a policy to the rights of whoever writes it, which would be Ostiary."""
    questions = []
    if group in (_RBAC, ANY) and plural in ("roles", ANY):
        questions.append(_Question("escalate", _RBAC, "roles"))
    if group in (_RBAC, ANY) and plural in ("rolebindings", ANY):
        questions += [_Question("bind", _RBAC, "roles"), _Question("bind", _RBAC, "clusterroles")]
    if group in (*TENANT_GROUPS, ANY) and plural.endswith(("policies", ANY)):
        questions.append(_Question(ANY, ANY, ANY))
    return questions
