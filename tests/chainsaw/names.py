"""The only liberty that the runner takes: Kyverno's webhook and namespace names become Ostiary's."""

import re

# Pairs of a pattern and its replacement, applied to the text of each scenario file.
RENAMES = ()


def rename(text):
    for pattern, replacement in RENAMES:
        text = re.sub(pattern, replacement, text)
    return text
