"""The screen: CEL by which the API server admits a compliant write without calling the gateway.

It is sound: where it is true, the engine would allow the request with no warning. It is total: it gives true
or false for every request, within the API server's cost limit.

Workers turn each rule into plain data (`rules`, which gives `pieces`), and the leader joins those (`joining`).
"""
