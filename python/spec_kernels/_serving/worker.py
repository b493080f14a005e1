"""The thread that steps an engine."""

import threading
import traceback
from collections.abc import Callable
from typing import Any

from spec_kernels import _native
from spec_kernels._serving.backend import Backend
from spec_kernels._serving.ticket import Ticket


class Worker:
    """`options` are those of `_native.Engine`."""

    def __init__(self, backend: Backend, watches_model: bool, **options: Any) -> None:
        self._backend, self._watches_model, self._options = backend, watches_model, options
        self._tickets: dict[int, Ticket] = {}
        self._changed = threading.Condition()
        self._is_closed = self._needs_restart = False
        self._restart()
        self._thread = threading.Thread(target=self._work, name="spec-kernels engine", daemon=True)
        self._thread.start()

    def _restart(self) -> None:
        # The old cache goes first, as a GPU may not have room for two.
        self.engine: _native.Engine | None = None
        self._needs_restart = True
        self.engine = engine = self._backend.start(self._tickets, **self._options)
        engine.prepare_all()
        self.max_length, self._needs_restart = engine.max_length, False

    def _is_stale(self) -> bool:
        return self._watches_model and self._backend.is_stale()

    def submit(self, ticket: Ticket, send: Callable[[_native.Engine], None]) -> None:
        with self._changed:
            if self._is_closed:
                raise RuntimeError("the engine is closed")
            if not self._tickets and (self._needs_restart or self._is_stale()):
                self._restart()
            assert self.engine
            self._tickets[ticket.request.id] = ticket
            try:
                send(self.engine)
            except BaseException:
                del self._tickets[ticket.request.id]
                raise
            self._changed.notify()

    def cancel(self, id: int) -> None:
        if engine := self.engine:
            engine.cancel(id)

    def _step(self, engine: _native.Engine) -> None:
        for emission in engine.step():
            (ticket := self._tickets[emission.id]).deliver(emission)
            if emission.is_last:
                with self._changed:
                    # A weight that has changed during a request may change back.
                    self._needs_restart |= len(self._tickets) == 1 and self._is_stale()
                    del self._tickets[emission.id]
                ticket.end()

    def _end_all(self, error: BaseException | None) -> None:
        with self._changed:
            tickets = list(self._tickets.values())
            self._tickets.clear()
            self._needs_restart = True
        for ticket in tickets:
            ticket.end(error)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._tickets or self._is_closed)
                if self._is_closed:
                    break
            try:
                assert self.engine
                self._step(self.engine)
            except BaseException as error:
                # The next request gets a new engine, so the error must not hold this one.
                traceback.clear_frames(error.__traceback__)
                self._end_all(error)
        self._end_all(None)
        self.engine = None

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join()
