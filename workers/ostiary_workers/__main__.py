"""One worker process: `python -m ostiary_workers FOLDER INDEX`. Only a supervisor starts it."""

import sys
from pathlib import Path

from ostiary_proto.channel import configure_grpc

if __name__ == "__main__":
    configure_grpc()

    import uvloop

    from ostiary_workers.service import serve

    uvloop.run(serve(Path(sys.argv[1]), int(sys.argv[2])))
