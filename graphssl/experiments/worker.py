"""A long-lived process that trains one plan after another, so that Lightning is imported once."""

import multiprocessing
import os
import signal
import threading
import traceback
from dataclasses import replace
from multiprocessing.connection import Connection, wait

from graphssl.errors import GraphSSLError
from graphssl.interrupts import exit_on_signals


def serve(connection: Connection) -> None:
    """Receive (plan, graph) and answer with a record or an error message, until the connection closes.

    The graph is None when it is the same as the last one.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent passes Ctrl-C on, as SIGTERM.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Imported only now, so that the seconds it takes are already guarded.
    from graphssl.experiments.run import train

    last_graph = None
    with exit_on_signals():
        while True:
            try:
                plan, graph = connection.recv()
            except EOFError:
                return
            last_graph = graph or last_graph
            try:
                connection.send(train(replace(plan, graph=last_graph)))
            except GraphSSLError as error:
                connection.send(str(error))
            except Exception:
                connection.send(traceback.format_exc())


def _exit_with_parent() -> None:
    """A parent killed by SIGKILL cannot stop its workers, so they watch it."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)
