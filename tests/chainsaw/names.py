"""The only liberty that the runner takes: Kyverno's webhook and namespace names become Ostiary's."""

import re

# Pairs of a pattern and its replacement, applied to the text of each scenario file.
# Ostiary is installed in the namespace `kyverno`, which therefore needs none.
RENAMES = (
    (r"\b(?:n?(?:v|m|g|iv)pol\.)?(validate|mutate)\.kyverno\.svc", r"\1.ostiary.svc"),
    (
        r"\b(?:validate-policy\.kyverno|kyverno-svc\.kyverno|kyverno-cleanup-controller\.kyverno)\.svc",
        "validate-policy.ostiary.svc",
    ),
)


def rename(text):
    for pattern, replacement in RENAMES:
        text = re.sub(pattern, replacement, text)
    return text
