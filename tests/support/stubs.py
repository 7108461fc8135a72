"""Generates the gRPC stubs. `python -m tests.support.stubs` renews the checked-in ones."""

import subprocess
import sys
from pathlib import Path

PROTO = Path(__file__).resolve().parents[2] / "proto"


def generate(into):
    programs = Path(sys.executable).parent
    plugins = [f"--plugin={programs / name}" for name in ("protoc-gen-mypy", "protoc-gen-mypy_grpc")]
    outputs = [f"--{kind}_out={into}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *plugins, *outputs]
    files = sorted(str(file.relative_to(PROTO)) for file in PROTO.glob("*/*.proto"))
    subprocess.run([*command, *files], check=True, capture_output=True)


if __name__ == "__main__":
    generate(PROTO)
