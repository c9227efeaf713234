"""The app's worker: a thread that owns the runs, so that no page event can end one."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from contextlab.errors import InputError
from contextlab.records.specs import RunSpec, Task
from contextlab.store.runs import Recorder, RunStore
from contextlab.worker.engine import import_engine
from contextlab.worker.execute import execute


def _warm(task: Task) -> None:
    import_engine()
    from contextlab.tasks.running import warm

    warm(task)


class Worker:
    def __init__(self, store: RunStore) -> None:
        self.store = store
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._pending: dict[RunSpec, Recorder] = {}
        self._warmed: set[str] = set()
        self._lock = threading.Lock()
        threading.Thread(target=self._serve, name="contextlab-worker", daemon=True).start()

    def submit(self, spec: RunSpec) -> str:
        """Queue a run and return its id. A double click gets the run that is already going."""
        with self._lock:
            recorder = self._pending.get(spec)
            if recorder is None or recorder.stop_wanted():
                recorder = self._pending[spec] = self.store.create(spec)
                self._jobs.put(partial(self._run, recorder))
        return recorder.id

    def warm(self, task: Task) -> None:
        """Load a task's models while the user is still choosing, if they are on disk already."""
        if task.kind not in self._warmed:
            self._warmed.add(task.kind)
            self._jobs.put(partial(_warm, task))

    def _run(self, recorder: Recorder) -> None:
        try:
            execute(recorder)
        finally:
            with self._lock:
                if self._pending.get(recorder.spec) is recorder:
                    del self._pending[recorder.spec]

    def _serve(self) -> None:
        while True:
            try:
                # Bad input is shown on the run itself.
                with suppress(InputError):
                    self._jobs.get()()
            except Exception:
                logging.getLogger(__name__).exception("A run failed")
