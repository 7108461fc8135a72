"""Is a switch from Kyverno or Gatekeeper half finished?"""

from collections.abc import AsyncIterator, Iterator

from ostiary.kube.stored import labels_of
from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError
from ostiary.model.values import objects_in
from ostiary.tools.adopting.concerns import Gravity
from ostiary.tools.adopting.deployments import annotations_of, name_of
from ostiary.tools.adopting.looking.drift import drift
from ostiary.tools.adopting.looking.values import draft_values
from ostiary.tools.adopting.old_engine import KYVERNO, OldEngine, find_engines, is_muted
from ostiary.tools.adopting.patches import has_muted_settings
from ostiary.tools.adopting.release import Release, find_release
from ostiary.tools.adopting.switching.helm import printed_command
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient
from ostiary.tools.terminal import one_line

_CLUSTER_PARTS = (
    "validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterrolebindings,clusterroles"
)
_LOCAL_PARTS = "deployments,services,poddisruptionbudgets,configmaps,rolebindings,roles,serviceaccounts"
_FINISH_OR_UNDO = "finish with `ostiary adopt take-over`, or go back with `ostiary adopt undo`"


async def switch(patient: Patient) -> AsyncIterator[DoctorFinding]:
    try:
        for finding in await _findings(patient):
            yield finding
    except OstiaryError as error:
        if isinstance(error, ApiError) and error.status != 403:
            raise
        yield DoctorFinding(Level.WARN, f"not checked: {error}")


async def _findings(patient: Patient) -> list[DoctorFinding]:
    client, where = patient.client, patient.installation
    engines = await find_engines(client)
    if not engines:
        return [DoctorFinding(Level.OK, "the cluster has neither Kyverno nor Gatekeeper")]
    release, findings = await find_release(client, where), []
    for engine in engines:
        if release and not release.serves(engine):
            findings.append(DoctorFinding(Level.OK, f"{engine.name}'s policies are left to others"))
            continue
        findings += _standing(engine, release, patient.context)
        if release:
            for each in drift(release, where, engine, await draft_values(client, engine, None, [])):
                is_grave = each.gravity is Gravity.BLOCKS and not release.is_shadow
                text, _, remedy = each.text.partition("; ")
                findings.append(DoctorFinding(Level.FAIL if is_grave else Level.WARN, text, remedy))
    return findings


def _standing(engine: OldEngine, release: Release | None, context: str | None) -> Iterator[DoctorFinding]:
    name, we_enforce = engine.name, release is not None and not release.is_shadow
    called = (
        each for each in engine.configurations if not all(map(is_muted, objects_in(each.get("webhooks"))))
    )
    dangling = [] if engine.is_running else list(map(name_of, called))
    if dangling:
        text = f"{name} is stopped, but the API server still calls it, through {', '.join(dangling)}"
        yield DoctorFinding(Level.FAIL, text, _FINISH_OR_UNDO)
    if not (we_enforce or engine.enforces):
        yield DoctorFinding(Level.FAIL, f"neither {name} nor Ostiary enforces", "run `ostiary adopt undo`")
    elif not we_enforce:
        shadow = ", and Ostiary is only its shadow" if release else ""
        yield DoctorFinding(Level.WARN, f"{name} enforces{shadow}", "`ostiary adopt take-over` switches")
    elif engine.enforces:
        text = f"both {name} and Ostiary enforce, so each mutation is applied twice"
        yield DoctorFinding(Level.WARN, text, _FINISH_OR_UNDO)
    elif not engine.is_stopped or has_muted_settings(engine):
        yield DoctorFinding(
            Level.WARN, f"Ostiary enforces, but {name} is only partly stopped", _FINISH_OR_UNDO
        )
    elif not dangling:
        text = f"Ostiary has taken over from {name}, which is stopped. `ostiary adopt undo` goes back"
        yield DoctorFinding(Level.OK, "\n".join((text, *removal_advice(engine, context))))


def removal_advice(engine: OldEngine, context: str | None) -> list[str]:
    """Helm goes by the manifest that it stored, so annotating the CRDs would not keep them."""
    if engine.name == KYVERNO:
        # Of Kyverno's labels, only the version is not on users' own roles too.
        part_of = labels_of(engine.judge).get("app.kubernetes.io/part-of", "kyverno")
        selector = f"app.kubernetes.io/part-of={part_of},app.kubernetes.io/version"
    else:
        selector = "gatekeeper.sh/system=yes"
    release = annotations_of(engine.judge).get("meta.helm.sh/release-name")
    home = annotations_of(engine.judge).get("meta.helm.sh/release-namespace", engine.namespace)
    commands = [
        ["delete", _CLUSTER_PARTS, "-l", selector],
        ["-n", engine.namespace, "delete", _LOCAL_PARTS, "-l", selector],
        *([["-n", home, "delete", "secrets", "-l", f"owner=helm,name={release}"]] if release else []),
    ]
    return [
        f"To remove {engine.name} for good, do not uninstall its chart or delete its manifests or namespace:",
        "its CRDs may go with them, and your policies with those. Stop any tool that syncs it, and run:",
        *(f"  {one_line(printed_command(['kubectl', *words], context))}" for words in commands),
    ]
