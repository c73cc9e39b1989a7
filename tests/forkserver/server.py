"""Runs the command-line tools in forks of one process that has already imported everything.

Starting Python and importing xDSL costs far more than a lit test's own work. `server.py FD`
serves the listening socket with that descriptor, and ends when its standard input closes.
"""

import contextlib
import gc
import importlib
import marshal
import os
import pkgutil
import select
import signal
import socket
import sys
import traceback

TIME_LIMIT_SECONDS = 120


def import_everything():
    packages = ("dialects", "passes", "lowering", "runtime", "interpreter", "tools")
    names = ["filecheck.main", "xdsl.dialects.func", "xdsl.dialects.scf", "xdsl.dialects.test"]
    for package in (importlib.import_module(f"cubelet.{name}") for name in packages):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.", lambda _: None)
        names += [module.name for module in found]
    for name in names:
        with contextlib.suppress(Exception):  # The tests that need the module will show why.
            importlib.import_module(name)
    gc.freeze()


def run_tool(connection):
    """Take over the client's streams, folder and environment, and run the tool in its place."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    module, sys.argv, folder, environment = marshal.load(connection.makefile("rb"))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, encoding="utf-8", closefd=False)  # noqa: SIM115
        for number, mode in enumerate("rww")
    )
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.alarm(TIME_LIMIT_SECONDS)
    try:
        status = importlib.import_module(module).main()
    except SystemExit as exit:
        status = exit.code
    except BaseException:
        traceback.print_exc()
        status = 70
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    connection.sendall(bytes([status or 0]))


def serve(listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            try:
                run_tool(connection)
            finally:
                os._exit(0)
        connection.close()


if __name__ == "__main__":
    import_everything()
    serve(socket.socket(fileno=int(sys.argv[1])))
