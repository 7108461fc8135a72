"""The screen: CEL by which the API server admits a compliant write without calling the gateway.

It is sound: where it is true, the engine would allow the request with no warning. It is total: it gives true
or false for every request, within the API server's cost limit.

Workers turn each rule into plain data (`rules`, which gives `pieces`), and the leader joins those (`joining`).

A rule is not translated word for word, since the languages differ on errors, nulls and types. It is evaluated
on an object that is not known yet. The result is a list of cases, such as these for `object.spec.hostPID`:

    has(object.spec.hostPID)  ->  the boolean `object.spec.hostPID`
    !has(object.spec.hostPID) ->  no such key

An error has no case, and neither has a part that cannot be printed, so such a request goes to the gateway.
The rule's formula is the guard of the cases in which it passes.

Read in this order:

- what a result is made of: `formulas`, `values`, `lists`, and the tests on them in `relations` and `measures`;
- what may be assumed: `requests`, `shapes`, `limits` and `engine_budget`;
- the readers, each of which mirrors a part of the engine: `checks`, `bindings` and `matching`; for CEL
  `cel_expressions` and `cel_functions`; for classic rules `queries`, `query_functions`, `comparisons`,
  `patterns`, `scalars` and `pod_security`. They share a `printing`;
- from formula to text: `simplifying` and `writing`.
"""
