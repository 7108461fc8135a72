"""Where a worker listens, and the settings that both ends of its socket share."""

import os
from pathlib import Path

# A batch holds at most one body past its cap, and a policy set or a listed lookup may be larger still.
_MAX_MESSAGE_BYTES = 512 * 1024 * 1024

OPTIONS = (
    ("grpc.max_send_message_length", _MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_channelz", 0),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 16 * 1024 * 1024),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
    ("grpc.use_local_subchannel_pool", 1),
)


def address(folder: Path, worker: int) -> str:
    return f"unix:{folder / f'worker-{worker}.sock'}"


def quieten_grpc() -> None:
    """Keep gRPC's own plain-text lines out of the log. Call it before importing grpc."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Children are started by exec, so its fork handlers have nothing to do.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
