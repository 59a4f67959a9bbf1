"""Single-threaded helper processes that fork on behalf of a process that has threads.

A child that is forked from a process with threads can inherit a lock that nothing will release. The workers of Dask
and of callers' executors have threads, so they send their work to a fork server. A server handles one request at a
time and stays alive for the next, so that it imports the simulator only once.
"""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

lazy import cloudpickle

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")  # NumPy's and PyTorch's
_SERVER_CODE = (
    f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as server; server.serve_requests(int(sys.argv[1]))"
)


class ServerLostError(Exception):
    """The fork server ended before it replied."""


class _ForkServer:
    """The client's handle on one server process."""

    def __init__(self) -> None:
        self.connection, server_end = Pipe()
        with server_end:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _SERVER_CODE, str(server_end.fileno()), *map(os.path.abspath, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[server_end.fileno()],
                env=_get_environment(),
            )

    def stop(self) -> int:
        """End the server, and return its exit status. Its child, if it has one, ends with it."""
        self.connection.close()
        self.process.kill()
        return self.process.wait()


_idle_servers: list[_ForkServer] = []
os.register_at_fork(after_in_child=_idle_servers.clear)  # a connection must have only one client


def _get_environment() -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, "1") | dict(os.environ)


@atexit.register
def _stop_idle_servers() -> None:
    while _idle_servers:
        _idle_servers.pop().stop()


def _acquire_server() -> _ForkServer:
    """Return an idle server that is still alive, or else start a new one."""
    with suppress(IndexError):
        while (server := _idle_servers.pop()).process.poll() is not None:
            server.stop()
        return server
    return _ForkServer()


def call_in_server[Result](function: Callable[[Connection], Result]) -> Result:
    """Call `function` in a fork server that has this process's environment, and return or raise what it does.

    The argument of `function` is a connection that becomes readable if this process ends.
    """
    request = cloudpickle.dumps((function, _get_environment()))
    server = _acquire_server()
    result: Result
    try:
        server.connection.send_bytes(request)
        result, error = server.connection.recv()
    except EOFError, OSError:
        raise ServerLostError(f"the worker's fork server ended with status {server.stop()}") from None
    except BaseException:
        server.stop()
        raise
    _idle_servers.append(server)
    if error is not None:
        raise error
    return result


def serve_requests(descriptor: int) -> None:
    """Handle requests on the connection with the file descriptor `descriptor`, until the client closes it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as client, suppress(EOFError, ConnectionError):
        while True:
            function, environment = client.recv()
            os.environ.clear()
            os.environ.update(environment)
            reply: tuple[object, Exception | None]
            try:
                reply = function(client), None
            except Exception as error:
                reply = None, error
            client.send(reply)
