"""Where each kind of workload keeps its Pod's spec."""

from ostiary.dialects.admission.pod_controllers import POD_CONTROLLERS
from ostiary.model.values import Json, dig

POD_SPECS = {"Pod": ("spec",)} | {each.kind: (*each.template, "spec") for each in POD_CONTROLLERS}


def pod_spec_of(subject: Json) -> Json:
    path = POD_SPECS.get(str(dig(subject, "kind")))
    return dig(subject, *path) if path else None
