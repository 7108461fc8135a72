"""Checks a policy against the schemas of what it matches. Start at `checker`.

checker, rules                     go through a policy and each of its rules
cel_types, cel_results, queries,
rego_reads                         follow values through the expressions of each language
patterns, writes, comparisons      set those values, and the policy's own, against a schema
kyverno_cel, kyverno_signatures    the stricter check that Kyverno makes of CEL
variants, table, given, presence   what a value may be
survey, spelling, findings         what was found, and how sure that is
"""
