"""The process of a front beyond the first. It leaves loading, lookups and observers to the first."""

from ostiary_proto.channel import configure_grpc

if __name__ == "__main__":
    configure_grpc()

    import socket
    import sys

    import uvloop

    from ostiary.model.nesting import allow_deep_objects
    from ostiary_gateway.follower import follow

    allow_deep_objects()
    uvloop.run(follow(socket.socket(fileno=int(sys.argv[1]))))
