"""What an installation says about registries and trust."""

from msgspec import Struct

from ostiary.model.image_demand import Signer, TufSource

OCI_URL = "oci://"


class ImageSettings(Struct, frozen=True):
    insecure_registries: tuple[str, ...] = ()  # hosts, with wildcards
    authorities: str = ""  # PEM, trusted beside the system's
    pull_secrets: tuple[str, ...] = ()
    docker_config: str = ""  # the text of a config.json
    trust_root: str = ""  # the text of a trusted_root.json; empty for Sigstore's public one
    cache_size: int = 10_000
    cache_seconds: float = 3600
    tag_seconds: float = 0
    seconds: float = 20  # for one whole check
    helper_hosts: tuple[str, ...] = ()  # private hosts that a registry may name, with wildcards
    providers: tuple[str, ...] = ()  # of logins, for every cluster-wide policy
    key_seconds: float = 300  # for a key from a key service
    tuf: TufSource | None = None  # where to get the trust root
    policy_signer: Signer | None = None  # of the policies at an OCI_URL
