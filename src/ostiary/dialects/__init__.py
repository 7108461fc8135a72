"""Lowers policy documents to the IR. Each subpackage is a dialect, or is shared by some.

Other code imports only the modules beside this one, which answer for every dialect:

    units          sorts documents, and lists the kinds of policy
    compiler       lowers them; no other module here imports a compiler until it is called
    traits         how a cluster treats each dialect
    validity       what a cluster refuses, and `relaxing`, the updates that it takes anyway
    status         the shapes of a policy's status
    reports        how policy reports name a policy
    defined_kinds  the policies that define a kind of policy

`exception_namespaces` and `exception_standing` say where, and whether, an exception counts.

The offline commands also ask `command_line` and `gator` how those programs treat a dialect, `stubs` what only
looks like a policy, and `exception_drafts` for an exception's text.
"""
