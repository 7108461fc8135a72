"""What the `ostiary` module offers to Python programs."""

from ostiary.api.decision import AdmissionDecision, RuleResult
from ostiary.api.policy_set import PolicySet, PolicyWarning, load
from ostiary.model.errors import InputError

__all__ = ["AdmissionDecision", "InputError", "PolicySet", "PolicyWarning", "RuleResult", "load"]
