"""The first program in a peer's network namespace: open a loopback port, hand it to the relay, become the peer.

    inside_namespace.py CHANNEL_FD PORT COMMAND...

A socket stays in the namespace where it was made, so the relay outside can serve on it with no forwarding.
"""

import os
import socket
import sys

if __name__ == "__main__":
    channel_fd, port, *command = sys.argv[1:]
    with socket.socket(fileno=int(channel_fd)) as channel, socket.create_server(("127.0.0.1", int(port))) as listener:
        socket.send_fds(channel, [b"."], [listener.fileno()])
    os.execv(command[0], command)
