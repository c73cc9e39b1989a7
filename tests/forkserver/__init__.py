"""Stand-ins for the command-line tools that start in milliseconds. See `server.py`."""

import atexit
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

TOOLS = {
    "cubelet-opt": "cubelet.tools.opt",
    "cubelet-run": "cubelet.tools.run",
    "cubelet-reduce": "cubelet.tools.reduce",
    "cubelet-update-checks": "cubelet.tools.update_checks",
    "filecheck": "filecheck.main",
}
# The server starts during some test, and must not keep that test's settings.
_ENVIRONMENT = dict(os.environ)


@cache
def search_path():
    """Start the server, and return a PATH on which the stand-ins and this Python come first."""
    here, folder = Path(__file__).parent, Path(tempfile.mkdtemp(prefix="cubelet-"))
    atexit.register(shutil.rmtree, folder)
    address = str(folder / "socket")
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, here / "server.py", str(listener.fileno())],
            env=_ENVIRONMENT,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    atexit.register(server.terminate)
    for tool, module in TOOLS.items():
        command = shlex.join(
            [sys.executable, "-IS", str(here / "client.py"), address, module, tool]
        )
        (folder / tool).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / tool).chmod(0o755)
    return os.pathsep.join([str(folder), os.path.dirname(sys.executable), os.environ["PATH"]])
