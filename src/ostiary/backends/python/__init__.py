"""Compiles the IR to the Python functions that the engine runs. `cache` is the way in.

    cache, rules, compiled     a whole rule: when it is compiled, how, and what comes of it
    claims                     the rules that can share a fused function
    checks/, edits/,
    generation/                what an effect is made of; each package's `__init__` picks a node's compiler
    bindings, loops            named values, conditions and loops
    images/                    verifying and pinning images
    values/                    what is derived from the request, or looked up
    expressions/               CEL, comparisons and templates

Imports point down this list. A language is imported only when a rule uses it.
"""
