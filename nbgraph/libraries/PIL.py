"""Pillow: an image that has not been read yet is only a place in a file."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values.constructors import constructor
from nbgraph.values.walk import Walk

library = Library(
    "PIL",
    is_understood=True,
    unfollowed=r"register_\w+|truetype|grab\w*",
    format_1_module="nbgraph.values.libraries.pillow",
)


@constructor("PIL_set_image_state")
def set_image_state(image: Any, state: tuple[Any, dict[str, Any]]) -> None:
    image.__setstate__(state[0])
    vars(image).update(state[1])


@library.reduces("ImageFile")
def reduce_image(image: Any, walk: Walk) -> Any:
    if getattr(image, "tile", None) or getattr(image, "n_frames", 1) > 1:
        return walk.give_up(image)
    maker, arguments, state, *_ = walk.standard(image)
    return maker, arguments, (state, {"fp": None, "_fp": None}), None, None, set_image_state
