"""Sets Ostiary's answers beside those of the real `kyverno`, `opa` and `kubectl` programs.

An area is a module in `areas/` with one function:

    def compare(rng: random.Random, long: bool) -> Iterable[Comparison]

It makes cases from `rng` alone, asks both sides, and yields every result, equal or not. With `long` false it
takes a few seconds, for CI; `make differential` runs it at length. `programs.py` runs the two sides.

A difference fails the run unless its `known` names a row of the table in docs/differences.md. An area sets
`known` by a narrow test of the case and of both answers.

    python -m tests.differential [--long] [--seed N] [AREA ...]
"""
