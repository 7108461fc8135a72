"""The one form that every policy is lowered to: plain data, with no function in it. Start at `policy`.

    policy, match, effects, bindings   a rule: what it is about, what it does, and its names and conditions
    expressions, comparisons, loops    what those are written in
    context, built_ins, inputs,
    replication                        the values that a rule is given or looks up
    checks, judgements, assertions,
    validations                        ways to judge an object
    edits/, named_objects, targets     ways to change an object, and to find stored ones to change
    generation                         objects to make
    signers, image_requirements,
    image_ledger                       what an object's images must have

`summary`, `routing`, `selection`, `relaxing` and `rights` answer questions about policies for code that runs none.
"""
