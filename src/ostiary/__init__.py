"""Ostiary: a Kubernetes admission gateway that runs policies as compiled Python.

    policies = ostiary.load("policies/")
    decision = policies.admit(pod)

This is the only public module. Every process imports it, so its names are loaded when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["AdmissionDecision", "InputError", "PolicySet", "PolicyWarning", "RuleResult", "load"]

if TYPE_CHECKING:
    from ostiary.api import AdmissionDecision, InputError, PolicySet, PolicyWarning, RuleResult, load
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("ostiary.api"), name)

    def __dir__() -> list[str]:
        return __all__
