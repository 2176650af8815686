"""decimal's context."""

import operator
import sys
from typing import Any

from nbgraph.library import Library
from nbgraph.resources.key import Versioned

FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp", "traps")
settings_of = operator.attrgetter(*FIELDS)

library = Library("decimal", "_decimal", is_understood=True, followed_holders=("Context", "SignalDict"))


class Context(Versioned):
    prefix = module = "decimal"
    description = "decimal's context"
    is_per_thread = True

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        return True

    def altered(self) -> dict[str, Any]:
        decimal = sys.modules["decimal"]
        is_default = settings_of(decimal.getcontext()) == settings_of(decimal.DefaultContext)
        return {} if is_default else {"": self.get("")}

    def get(self, name: str) -> dict[str, Any]:
        context = sys.modules["decimal"].getcontext()
        return {field: getattr(context, field) for field in FIELDS} | {"traps": dict(context.traps)}

    def put(self, name: str, value: dict[str, Any]) -> None:
        import decimal

        decimal.setcontext(decimal.Context(**value))

    def reset(self, name: str) -> None:
        self.put(name, {})
