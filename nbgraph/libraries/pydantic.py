"""pydantic: a notebook's models are stored like any class, without what only holds addresses."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values import rebuild
from nbgraph.values.walk import Walk

DERIVED = {"__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"}


def _class_state(state: dict[str, Any], walk: Walk) -> dict[str, Any]:
    if "__pydantic_setattr_handlers__" in state:
        state["__pydantic_setattr_handlers__"] = {}
    if "__builtins__" in (state.get("__pydantic_parent_namespace__") or ()):
        state["__pydantic_parent_namespace__"] = None  # Old versions keep all of the notebook's variables in it.
    if not DERIVED.isdisjoint(state) and walk.digesting():
        return {name: value for name, value in state.items() if name not in DERIVED}
    return state


library = Library(
    "pydantic",
    *("pydantic_core", "annotated_types", "typing_inspection"),
    is_understood=True,
    makes_plain_classes=("pydantic.main",),
    class_state=_class_state,
    own_attributes=lambda model: getattr(model, "__pydantic_extra__", None) or {},
    generated_members=("model_",),
)


@library.reduces("Decorator")
def reduce_validator(decorator: Any, walk: Walk) -> Any:
    if walk.digesting():
        return rebuild.unrestorable, (decorator.cls_var_name, decorator.func, decorator.info)
    return walk.standard(decorator)
