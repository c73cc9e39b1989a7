"""`client.py SOCKET MODULE ARGV...` has the server run MODULE's `main` on this process's streams.

It imports built-in modules alone, to start in a few milliseconds.
"""

import _socket
import marshal
import posix
import sys

address, module, *argv = sys.argv[1:]
connection = _socket.socket(_socket.AF_UNIX)
connection.connect(address)
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
environment = {name.decode(): value.decode() for name, value in posix.environ.items()}
connection.sendall(marshal.dumps((module, argv, posix.getcwd(), environment)))
if not (status := connection.recv(1)):
    print(f"{argv[0]} crashed or ran out of time", file=sys.stderr, flush=True)
    posix.kill(posix.getpid(), 9)
sys.exit(status[0])
