"""PyTorch: a tensor is stored as the array that shares its memory, with its gradient."""

import sys
from typing import Any

from nbgraph.library import Library, Words
from nbgraph.resources.generators import Generator
from nbgraph.traversal import reach
from nbgraph.values import rebuild
from nbgraph.values.constructors import constructor
from nbgraph.values.encoding import Encoder
from nbgraph.values.walk import Walk

library = Library(
    "torch",
    words=Words(sets_state={".manual_seed"}, draws={"torch"}),
    is_understood=True,
    unfollowed=r"set_(?!(rng_state|to_none|description)$)\w+|use_deterministic_algorithms|cuda|mps|distributed|compile|jit|hub",
    has_shapes=True,
    setup_is_per_thread=True,
    format_1_module="nbgraph.values.libraries.tensors",
)
library.writes("save")


@constructor("torch_tensor")
def tensor(array: Any, dtype: Any, is_parameter: bool, requires_grad: bool) -> Any:
    import torch

    made = torch.from_numpy(array).view(dtype)
    return torch.nn.Parameter(made, requires_grad) if is_parameter else made.requires_grad_(requires_grad)


@library.reduces("Tensor")
def reduce_tensor(value: Any, walk: Walk) -> Any:
    torch = sys.modules["torch"]
    walk.hides_roots = True  # Each call of `numpy()` gives the memory a new owner.
    if value.grad_fn is not None and not _is_freed(value.grad_fn):
        graph = reach([value.grad_fn], lambda step: (each for each, _ in step.next_functions if each is not None))
        walk.held += [step.variable for step in graph if hasattr(step, "variable")]
        return walk.give_up(value)
    plain = value.detach()
    is_dense = value.device.type == "cpu" and value.layout == torch.strided and not value.is_quantized
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or not is_dense or value.is_conj():
        return walk.standard(value)
    array = (plain.view(torch.int16) if value.dtype == torch.bfloat16 else plain).numpy()
    arguments = array, value.dtype, isinstance(value, torch.nn.Parameter), value.requires_grad
    state = {**vars(value), "grad": value.grad if value.is_leaf else None}
    return tensor, arguments, state, None, None, rebuild.set_attributes


def _is_freed(last: Any) -> bool:
    """Whether `backward` has been through this graph, so that it cannot be used again."""
    steps = [last]
    for step in steps:
        try:
            for name in dir(step):
                if name.startswith("_saved_"):
                    getattr(step, name)
        except RuntimeError:
            return True
        if len(steps) < 50:
            steps += [earlier for earlier, _ in step.next_functions if earlier is not None]
    return False


@library.encodes("Tensor")
def encode_tensor(value: Any, encoder: Encoder) -> Any:
    plain = value.detach().cpu().to_dense().resolve_conj()
    return encoder.encode((plain.double() if plain.is_floating_point() else plain).numpy())


class TorchGenerator(Generator):
    modules, functions = ("torch", "torch.random"), ("manual_seed", "get_rng_state", "set_rng_state")

    def get(self) -> Any:
        cuda = self.module.cuda
        states = [self.get_native(), *(cuda.get_rng_state_all() if cuda.is_initialized() else ())]
        return tuple(each.numpy().tobytes() for each in states)

    def put(self, state: Any) -> None:
        torch = self.module
        own, *of_gpus = (torch.frombuffer(bytearray(each), dtype=torch.uint8) for each in state)
        self.put_native(own)
        # A GPU that has not been used yet starts from the seed.
        torch.cuda.set_rng_state_all(of_gpus) if of_gpus else torch.cuda.manual_seed_all(torch.initial_seed())


def _unequal(old: Any, new: Any) -> tuple[int, int] | None:
    if not isinstance(old, sys.modules["torch"].Tensor):
        return None
    if old.shape != new.shape:
        return 0, 0
    return int(((old != new) & ~(old.isnan() & new.isnan())).sum()), old.numel()


library.generator, library.unequal = TorchGenerator, _unequal
library.columns_of = lambda model: model.state_dict() if isinstance(model, sys.modules["torch"].nn.Module) else None
