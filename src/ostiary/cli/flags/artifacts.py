"""The flags that say whose signature the policies at an `oci://` URL must have."""

import argparse

from msgspec.structs import replace

from ostiary.cli.flags.images import image_settings, names_an_artifact
from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.files import read_text
from ostiary.images.settings import ImageSettings
from ostiary.model.errors import EvalError, InputError, Origin, UsageError
from ostiary.model.image_demand import PEM, Identity, Proofs, Signer
from ostiary.model.kms_urls import parse_kms_url


def add_artifact_flags(parser: FlagParser, *, in_suites: bool = False) -> None:
    """With `in_suites`, files may name artifacts too."""
    add = parser.group(
        "policies from oci://", "With a key or an identity, each must have that cosign signature."
    )
    add("--policy-key", type=_given, metavar="KEY", help="a file with public keys in PEM, or a KMS URL")
    add("--policy-identity", type=_given, metavar="SUBJECT", help="of a keyless signature; * is a wildcard")
    add("--policy-issuer", type=_given, metavar="URL", help="the OIDC issuer of that identity")
    add("--policy-ignore-tlog", action="store_true", help="with --policy-key, need no transparency log proof")
    parser.no_effect(
        *("--policy-key", "--policy-identity", "--policy-issuer"),
        reason="without an oci:// URL",
        when=lambda given: not (names_an_artifact(given) or (in_suites and given.registry)),
    )
    parser.only_with("--policy-key", "--policy-ignore-tlog")


def artifact_settings(arguments: argparse.Namespace) -> ImageSettings:
    return replace(image_settings(arguments), policy_signer=_signer(arguments))


def _signer(arguments: argparse.Namespace) -> Signer | None:
    key, subject, issuer = arguments.policy_key, arguments.policy_identity, arguments.policy_issuer
    if bool(subject) != bool(issuer) or (key and subject):
        raise UsageError("give --policy-key, or both --policy-identity and --policy-issuer")
    if key:
        return Signer(key=_read_key(key), proofs=Proofs(ignore_log=arguments.policy_ignore_tlog))
    return Signer(identities=(Identity(subject, issuer, wildcards=True),)) if subject else None


def _given(text: str) -> str:
    """A shell variable that is not set must not turn the check off."""
    if not text.strip():
        raise argparse.ArgumentTypeError("is empty")
    return text


def _read_key(given: str) -> str:
    if "://" in given:
        try:
            parse_kms_url(given)
        except EvalError as error:
            raise UsageError(f"--policy-key: {error}") from None
        return given
    text = read_text(given)
    if not any(found[1].endswith("PUBLIC KEY") for found in PEM.finditer(text)):
        raise InputError("holds no public key in PEM; --policy-key takes one like cosign.pub", Origin(given))
    return text
