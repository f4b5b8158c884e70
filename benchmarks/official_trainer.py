"""`mlagents-learn`, listening on loopback only. Run it with the Python that has mlagents installed.

The official server binds every interface, with no authentication. Importing this module rebinds it, in
this process and in the workers that it starts.
"""

import grpc

_make_server = grpc.server


def _loopback_server(*arguments: object, **options: object) -> grpc.Server:
    server = _make_server(*arguments, **options)
    bind = server.add_insecure_port
    server.add_insecure_port = lambda address: bind(f"127.0.0.1:{address.rpartition(':')[2]}")
    return server


grpc.server = _loopback_server

if __name__ == "__main__":
    from mlagents.trainers.learn import main

    main()
