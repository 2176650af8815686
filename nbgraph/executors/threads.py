"""Attempts on threads, each with its own globals and its own copy of its inputs."""

import ctypes
import threading
from dataclasses import replace

from nbgraph.executors import body, capture
from nbgraph.executors.attempt import Attempt
from nbgraph.executors.interrupts import TimeUp
from nbgraph.executors.job import Job, Outcome
from nbgraph.executors.parcel import Began, Finished, Parcel, private_namespace, unportable
from nbgraph.executors.site import Site
from nbgraph.resources import observation

DRAWS = ("matplotlib", "seaborn")
PLOT_METHODS = frozenset({".plot", ".hist", ".boxplot", ".scatter_matrix"})
OF_EACH_THREAD = ("sklearn:", "decimal:", "numpy:print", "numpy:errors")
GENERATOR_USERS = frozenset({"random", ".random", "torch", ".sample", ".shuffle", ".rvs"})


def needs_main(job: Job) -> bool:
    """Whether the job visibly uses something that a process has only one of."""
    inputs = [version for version in job.inputs.values() if version]
    packages = {name.partition(".")[0] for name in job.modules}
    is_seeded = any(key.startswith("random:") and each.digest for key, each in job.state.items())
    return bool(
        job.code.magics
        or unportable([*inputs, *job.sharers(only_likely=True)])
        or not packages.isdisjoint(
            (*DRAWS, "sqlite3", "duckdb", "ipywidgets", "signal", "warnings", "nbgraph", "multiprocessing")
        )
        or not job.clues.mentions.isdisjoint(PLOT_METHODS)
        or not job.clues.mentions.isdisjoint({".seed", ".manual_seed", ".chdir", ".set_option", "sys.path"})
        or (is_seeded and ("random" in packages or not job.clues.mentions.isdisjoint(GENERATOR_USERS)))
        or any(each.saved.type == "module" and each.key in job.code.shape.assigns_into for each in inputs)
    )


class OnThread:
    def __init__(self, parcel: Parcel, site: Site, echo: capture.Echo, began: Began, finished: Finished) -> None:
        self._parcel, self._echo, self._began, self._finished = parcel, echo, began, finished
        self._site = replace(site, namespace=private_namespace(), owns_state=False, on_surprise=lambda _: None)
        self._attempt: Attempt | None = None
        self._thread = threading.Thread(target=self._work, name=f"nbgraph {parcel.name}", daemon=True)
        capture.claim_thread()  # What the scheduler shows meanwhile is no output of this node.
        self._thread.start()

    def abort(self) -> None:
        """It takes effect at the thread's next line of Python."""
        if self._thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(TimeUp)
            )
        if self._attempt:
            capture.end(self._attempt.recording)

    def _work(self) -> None:
        observation.switch(None)
        capture.claim_thread()
        try:
            job = self._parcel.open()
            for key, value in self._site.state_of({k: v for k, v in job.state.items() if k in OF_EACH_THREAD}).items():
                self._site.world.put(key, value)
            self._attempt = Attempt(job, self._site, self._echo)
            self._began()
            outcome = body.complete(self._attempt.run())
            written = outcome.result.versions if outcome.result else ()
            outcome.prefers_main = any(":" in key and not key.startswith("file:") for key in written)
        except BaseException as error:
            outcome = Outcome({}, [], error=error, stage="cut off" if self._attempt else "unstarted")
        self._finished(outcome)
