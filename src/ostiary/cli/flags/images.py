"""The flags that say how to reach registries, and whom to trust for signatures."""

import argparse
import os

from ostiary.cli.flags.parser import AddFlag, FlagParser
from ostiary.cli.flags.values import at_least, seconds
from ostiary.documents.files import read_text
from ostiary.images.settings import OCI_URL, ImageSettings
from ostiary.model.errors import InputError, Origin
from ostiary.model.image_demand import PROVIDERS, TufSource, is_mirror_url
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import dig

_DEFAULTS = ImageSettings()


def add_image_flags(parser: FlagParser, *, lasting: bool = True) -> None:
    """`lasting` adds those for a process that keeps running. Any other command needs `--registry`."""
    add = parser.group("images")
    add_registry_flags(add)
    add("--trust-root", metavar="FILE", help="a Sigstore trusted_root.json (default: the public instance's)")
    add("--tuf-mirror", type=_mirror, metavar="URL", help="get the trust root from this TUF repository")
    add(
        "--tuf-root",
        metavar="FILE",
        help="the TUF root.json to trust at first, or its URL (default: the public instance's)",
    )
    add(
        "--registry-timeout",
        type=seconds,
        default=_DEFAULTS.seconds,
        metavar="TIME",
        help="for one check of an image (default: 20s)",
    )
    if not lasting:
        parser.no_effect(
            *("--insecure-registry", "--registry-helper-host", "--registry-ca", "--registry-config"),
            *("--registry-provider", "--trust-root", "--tuf-mirror", "--tuf-root", "--registry-timeout"),
            reason="without --registry",
            when=lambda given: not (given.registry or names_an_artifact(given)),
        )
        return
    add(
        "--image-pull-secret",
        action="append",
        default=[],
        metavar="NAME",
        help="a pull secret for every cluster-wide policy, as NAME or NAMESPACE/NAME; repeatable",
    )
    add(
        "--image-cache-size",
        type=at_least(0),
        default=_DEFAULTS.cache_size,
        metavar="N",
        help="how many answers about images are kept (default: 10000)",
    )
    add(
        "--image-cache-ttl",
        type=seconds,
        default=_DEFAULTS.cache_seconds,
        metavar="TIME",
        help="how long a verified signature is kept (default: 1h)",
    )
    add(
        "--image-tag-ttl",
        type=seconds,
        default=_DEFAULTS.tag_seconds,
        metavar="TIME",
        help="how long a tag's digest is kept, and so how late a moved tag is seen (default: 0s)",
    )
    add(
        "--kms-key-ttl",
        type=seconds,
        default=_DEFAULTS.key_seconds,
        metavar="TIME",
        help="how long a key from a key service is kept, and so how late its rotation is seen (default: 5m)",
    )


def add_registry_flags(add: AddFlag) -> None:
    add(
        "--insecure-registry",
        action="append",
        type=_host,
        default=[],
        metavar="HOST",
        help="allow plain HTTP and any certificate for this HOST[:PORT]; repeatable, and * is a wildcard",
    )
    add(
        "--registry-helper-host",
        action="append",
        type=_host,
        default=[],
        metavar="HOST",
        help="let registries use this private HOST[:PORT] for storage or tokens; repeatable, and * is a wildcard",
    )
    add("--registry-ca", action="append", default=[], metavar="FILE", help="also trust these CAs; repeatable")
    add(
        "--registry-config",
        metavar="FILE",
        help="a Docker config.json with logins (default: the one in $DOCKER_CONFIG or ~/.docker)",
    )
    add(
        "--registry-provider",
        action="append",
        choices=PROVIDERS,
        default=[],
        help="log in to this cloud's registries with Ostiary's own identity; repeatable",
    )


def names_an_artifact(arguments: argparse.Namespace) -> bool:
    sources = (
        each for name in ("paths", "old", "exception") for each in getattr(arguments, name, None) or ()
    )
    return any(source.startswith(OCI_URL) for source in sources)


def image_settings(arguments: argparse.Namespace) -> ImageSettings:
    """Read the files that the flags name, so that a fault in one shows at the start."""
    return ImageSettings(
        tuple(arguments.insecure_registry),
        "\n".join(map(_authorities, arguments.registry_ca)),
        tuple(getattr(arguments, "image_pull_secret", ())),
        _docker_config(arguments.registry_config),
        _trust_root(arguments.trust_root) if getattr(arguments, "trust_root", None) else "",
        getattr(arguments, "image_cache_size", _DEFAULTS.cache_size),
        getattr(arguments, "image_cache_ttl", _DEFAULTS.cache_seconds),
        getattr(arguments, "image_tag_ttl", _DEFAULTS.tag_seconds),
        getattr(arguments, "registry_timeout", _DEFAULTS.seconds),
        tuple(arguments.registry_helper_host),
        providers=tuple(arguments.registry_provider),
        key_seconds=getattr(arguments, "kms_key_ttl", _DEFAULTS.key_seconds),
        tuf=_tuf_source(arguments),
    )


def _authorities(path: str) -> str:
    import ssl

    text = read_text(path).encode("ascii", "ignore").decode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError):
        raise InputError("holds no certificate; --registry-ca takes a PEM file", Origin(path)) from None
    return text


def _docker_config(path: str | None) -> str:
    import json

    if path is None:
        usual = os.path.join(
            os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json"
        )
        return read_text(usual) if os.access(usual, os.R_OK) else ""
    text = read_text(path)
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"is not a Docker config.json: {error.msg}", Origin(path, error.lineno)) from None
    return text


def _trust_root(path: str) -> str:
    from ostiary.images.trust import read_trust_root

    text = read_text(path) or " "  # An empty file must not mean the public root.
    try:
        read_trust_root(text)
    except LookupFailed as error:
        raise InputError(f"{error}; make one with `cosign trusted-root create`", Origin(path)) from None
    return text


def _tuf_source(arguments: argparse.Namespace) -> TufSource | None:
    mirror, root = (getattr(arguments, name, None) or "" for name in ("tuf_mirror", "tuf_root"))
    if not (mirror or root):
        return None
    if arguments.trust_root:
        raise InputError("--trust-root cannot stand beside --tuf-mirror or --tuf-root; remove one")
    if not root or "://" in root:
        return TufSource(mirror, root_path=root)
    import base64

    import orjson

    content = read_text(root).encode()
    try:
        is_root = dig(orjson.loads(content), "signed", "_type") == "root"
    except ValueError:
        is_root = False
    if not is_root:
        raise InputError("is not a TUF root.json; the mirror's first one is its 1.root.json", Origin(root))
    return TufSource(mirror, base64.b64encode(content).decode())


def _mirror(text: str) -> str:
    if not is_mirror_url(text):
        raise argparse.ArgumentTypeError("write it like https://tuf.example.com, with no login or query")
    return text


def _host(text: str) -> str:
    if not text or "/" in text:
        raise argparse.ArgumentTypeError(f'"{text}" is not a registry; write it like registry.local:5000')
    return text.lower()
