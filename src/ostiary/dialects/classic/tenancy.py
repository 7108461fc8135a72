"""Keeps what a namespaced policy names within its own namespace."""

from ostiary.dialects.classic.expressions import fixed_text
from ostiary.documents.fields import Field


def tenant_of(field: Field) -> str:
    """The namespace that the field's policy is confined to, if any."""
    document = field.document
    return "" if document.kind.startswith("Cluster") else document.namespace or "default"


def refuse_other_namespace(field: Field) -> None:
    """Variables may decide a namespace too; that is checked when they have."""
    tenant, written = tenant_of(field), fixed_text(field)
    if tenant and written not in ("", tenant):
        raise field.error(
            f'"{written}" is outside this policy\'s namespace; use "{tenant}", or a Cluster{field.document.kind}'
        )
