"""Keras: a model's pickle holds the time and counted names, so it is digested by its layers and its variables."""

import json
import re
import sys
from typing import Any

from nbgraph.library import Library
from nbgraph.values import rebuild
from nbgraph.values.digests import digest_bytes
from nbgraph.values.walk import Walk

COUNTED = re.compile(r'(?<=[a-z])_\d+(?=")|"shared_object_id": \d+')

library = Library("keras", needs_main_thread=True)


def _is_model(value: Any) -> bool:
    return isinstance(value, sys.modules["keras"].Model)


def _of_optimizer(model: Any) -> list[Any]:
    optimizer = getattr(model, "optimizer", None)
    return list(optimizer.variables) if optimizer else []


@library.reduces("Model")
def reduce_model(model: Any, walk: Walk) -> Any:
    if not (walk.digesting() | walk.watching()):
        return walk.standard(model)
    keras = sys.modules["keras"]
    try:
        config = json.dumps(keras.saving.serialize_keras_object(model), sort_keys=True)
    except (TypeError, ValueError, NotImplementedError):
        return walk.give_up(model)
    variables = (keras.ops.convert_to_numpy(each) for each in (*model.weights, *_of_optimizer(model)))
    own = [type(each) for each in model._flatten_layers() if type(each).__module__ == "__main__"]
    return rebuild.unrestorable, (COUNTED.sub("", config), *(digest_bytes(each.tobytes()) for each in variables), *own)


def _can_refill(old: Any, new: Any, _: object) -> bool:
    if not (_is_model(old) and type(old) is type(new) and old.compiled == new.compiled):
        return False
    return not old.built or [each.shape for each in old.weights] == [each.shape for each in new.weights]


def _refill(old: Any, new: Any) -> bool:
    if not _can_refill(old, new, ()):
        return False
    if not old.built:
        old.build_from_config(new.get_build_config())
    old.set_weights(new.get_weights())
    if len(_of_optimizer(old)) < len(_of_optimizer(new)):
        old.optimizer.build(old.trainable_variables)
    for variable, value in zip(_of_optimizer(old), _of_optimizer(new), strict=False):
        variable.assign(value)
    return True


library.can_refill, library.refill = _can_refill, _refill
