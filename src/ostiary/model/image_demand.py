"""What an ImageCheck asks of an image. Policies of both APIs reduce to it, one signer at a time."""

import re

from msgspec import Struct
from msgspec.structs import replace

from ostiary.model.errors import EvalError

HASHES = ("sha224", "sha256", "sha384", "sha512")
PROVIDERS = ("default", "amazon", "azure", "google", "github")
SECRET_URL = "k8s://"
PGP_KEY = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
MANIFEST_DOMAIN = "cosign.sigstore.dev"  # of a signed manifest's annotations
PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----.*?-----END \1-----", re.DOTALL)
FULCIO = "1.3.6.1.4.1.57264.1."
_EXTENSION_NAMES = """oidcIssuer githubWorkflowTrigger githubWorkflowSha githubWorkflowName
    githubWorkflowRepository githubWorkflowRef - - buildSignerURI buildSignerDigest runnerEnvironment
    sourceRepositoryURI sourceRepositoryDigest sourceRepositoryRef sourceRepositoryIdentifier
    sourceRepositoryOwnerURI sourceRepositoryOwnerIdentifier buildConfigURI buildConfigDigest buildTrigger
    runInvocationURI sourceRepositoryVisibilityAtSigning"""
# The certificate extensions that a policy may name, each with its OID.
EXTENSIONS = {name: f"{FULCIO}{at}" for at, name in enumerate(_EXTENSION_NAMES.split(), 1) if name != "-"}


class _Part(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    pass


class RegistryAccess(_Part, frozen=True):
    """How to reach a registry. A pull secret is `name` or `namespace/name`."""

    pull_secrets: tuple[str, ...] = ()
    insecure: bool = False
    providers: tuple[str, ...] = ()


class Identity(_Part, frozen=True):
    """Whose certificate counts. Each part that is set must match; the patterns are RE2, found anywhere."""

    subject: str = ""
    issuer: str = ""
    subject_pattern: str = ""
    issuer_pattern: str = ""
    wildcards: bool = False  # `subject` and `issuer` may hold * and ?


class TufSource(_Part, frozen=True):
    """A TUF repository, and the root that is trusted at first. What is empty is the public instance's."""

    mirror: str = ""
    root_data: str = ""  # in base64
    root_path: str = ""  # a file or a URL


class Proofs(_Part, frozen=True):
    """What must vouch for a signature. The keys and the chain, in PEM, replace the trust root's."""

    ignore_log: bool = False
    log_url: str = ""
    log_keys: str = ""
    ignore_sct: bool = False
    sct_keys: str = ""
    timestamp_chain: str = ""
    trust_root: str = ""  # a trusted_root.json, in place of the installation's
    tuf: TufSource | None = None  # where to get one


class Signer(_Part, frozen=True):
    """The holder of a key or of `certificate`; failing those, of any certificate that leads to `roots`.

    With no `roots` either, the authorities are those of the trust root. For `notary`, the signature's
    chain must hold one of the certificates in `certificate` and `roots`.
    """

    key: str = ""  # in PEM, or its URL in a key service
    key_secret: str = ""
    certificate: str = ""
    roots: str = ""
    identities: tuple[Identity, ...] = ()  # any one of them
    extensions: tuple[tuple[str, str], ...] = ()
    annotations: tuple[tuple[str, str], ...] = ()
    notary: bool = False
    hash: str = "sha256"
    proofs: Proofs = Proofs()
    repository: str = ""  # where the signatures are, if not beside the image
    tag_prefix: str = ""
    pull_secrets: tuple[str, ...] = ()
    bundles_only: bool = False
    pss: bool = False  # an RSA key's padding, which only a key service can tell
    takes_pgp: bool = False  # the key may be an OpenPGP one, as for a signed manifest
    unsigned: bool = False  # an attached attestation counts with no signature

    @property
    def needs_trust_root(self) -> bool:
        """Whether the installation's may decide anything."""
        has_no_proofs = bool(self.key or self.key_secret) and self.proofs.ignore_log
        return not (self.notary or self.proofs.trust_root or has_no_proofs)


class MessageSignature(_Part, frozen=True):
    """As in a signed manifest's annotations: in base64, and the last two compressed."""

    signature: str
    certificate: str = ""
    bundle: str = ""


class SignedMessage(_Part, frozen=True):
    """The message may hold Secrets, so its digests in hex stand for it, by the name of their hash."""

    digests: tuple[tuple[str, str], ...]
    signatures: tuple[MessageSignature, ...]


class Demand(_Part, frozen=True):
    """With no signer, the answer is `{"digest": ...}`; with one, `{"statements": [...]}`, which holds the
    attestations of `predicate_type` if one is named. A definite no is `{"failure": reason}`.

    Ed25519 and OpenPGP keys need a whole message, which only the asker has. For them the failure has
    `"unless": [[key, signature], ...]`, and does not hold if one of those keys made its signature.
    """

    access: RegistryAccess = RegistryAccess()
    signer: Signer | None = None
    predicate_type: str = ""
    cached: bool = True
    attached: bool = False  # the attestations are artifacts of that type, each given as a `predicate`
    layers: bool = False  # the statements are the signed image's layers, each a `signedLayer` in base64
    message: SignedMessage | None = None  # what must be signed, when there is no image


def is_mirror_url(text: str) -> bool:
    """File names are added to it, so it must end in a path."""
    return re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", text) is not None


def key_or_secret(text: str) -> tuple[str, str]:
    """Split a written or computed key into its PEM and its Secret. No key must never mean any certificate."""
    text = text.strip()
    if not text.removeprefix(SECRET_URL):
        raise EvalError("the attestor's key is empty")
    return ("", text.removeprefix(SECRET_URL)) if text.startswith(SECRET_URL) else (text, "")


def one_per_key(signer: Signer) -> tuple[Signer, ...]:
    """Split a signer whose `key` is as written: several keys in PEM, or a Secret's address."""
    if not signer.key:
        return (signer,)
    text, secret = key_or_secret(signer.key)
    keys = [found[0] for found in PEM.finditer(text)] or [text]
    return tuple(replace(signer, key=key, key_secret=secret) for key in keys)
