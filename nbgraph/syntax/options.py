"""What a `%%node` line asks for."""

from dataclasses import dataclass
from typing import Literal

Place = Literal["main", "thread", "process", "dask"]


@dataclass
class Options:
    name: str | None = None
    deps: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    out: tuple[str, ...] | None = None
    typed: bool = False
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    always: bool = False
    keep: float | None = None
    no_store: bool = False
    manual: bool = False
    was: tuple[str, ...] = ()
    retry: int = 0
    backoff: float = 1
    retry_on: tuple[str, ...] = ()
    timeout: float | Literal["auto"] | None = None
    on_error: Literal["stop", "continue", "skip"] = "stop"
    on: Place | None = None
    uses: tuple[str, ...] = ()
    when: str | None = None
    merge: tuple[tuple[str, str], ...] = ()
    each: str | None = None
    until: str | None = None
    max_steps: int | None = None
    budget: str | None = None
    effect: bool = False
    key: str | None = None
    approve: float | None = None

    @property
    def safe_to_repeat(self) -> bool:
        return self.always or self.keep is not None

    @property
    def is_composite(self) -> bool:
        """Whether running the node takes more than running its body once."""
        return bool(self.when or self.merge or self.each or self.until or self.effect or self.approve)

    @property
    def meaning(self) -> str:
        """The options that can change what a body's result is, as part of its digest."""
        if self.out is None and not (self.typed or self.reads or self.writes):
            return ""
        return repr((self.out and sorted(self.out), self.typed, self.reads, self.writes))


NO_OPTIONS = Options()
