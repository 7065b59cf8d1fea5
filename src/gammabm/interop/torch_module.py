"""`TorchMachine`, the module that `to_torch` returns. It calls a `Machine`, and passes its gradients on to PyTorch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

import jax
import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.interop.machine import Machine, Trained
from gammabm.runtime.compilation import jit

try:
    import torch
except ModuleNotFoundError:
    raise ModuleNotFoundError("to_torch needs PyTorch; install it with `pip install torch`", name="torch") from None

Pure = Callable[..., tuple[Array, ...]]
"""A hashable JAX function from arrays to a tuple of arrays. Equal ones share their compiled code."""


class TorchMachine(torch.nn.Module):
    """A trained model whose methods are those of `Machine`, on tensors. Calling the module encodes.

    JAX does the computing, on its own default device, and the results return to the device of the input.
    """

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self._trained = machine.trained
        self._names = tuple(machine.params)
        for name, array in machine.params.items():
            self.register_parameter(_attribute(name), torch.nn.Parameter(torch.tensor(np.asarray(array))))

    def forward(self, x: torch.Tensor, layer: int | None = None) -> torch.Tensor:
        return self.encode(x, layer)

    def encode(self, x: torch.Tensor, layer: int | None = None) -> torch.Tensor:
        """The code of each row, which is the mean of the hidden units, of the top layer or the one with this number."""
        return self._call("encode", x, layer=layer)

    def decode(self, h: torch.Tensor) -> torch.Tensor:
        """The row that each code stands for."""
        return self._call("decode", h)

    def free_energy(self, x: torch.Tensor) -> torch.Tensor:
        """Minus the log density of each row, up to the constant log Z."""
        return self._call("free_energy", x)

    def log_prob(self, x: torch.Tensor) -> torch.Tensor:
        """The normalised log density of each row, in nats."""
        return self._call("log_prob", x)

    def gibbs(self, key: torch.Generator | int | None, x: torch.Tensor) -> torch.Tensor:
        """The rows after one Gibbs sweep. `key` is a generator, a seed, or None for PyTorch's global generator."""
        if not isinstance(key, torch.Generator | Integral | None):
            raise InputError(f"the first argument must be a Generator, a seed or None, not a {type(key).__name__}")
        generator = key if key is None or isinstance(key, torch.Generator) else torch.Generator().manual_seed(int(key))
        seed = torch.randint(2**31, (), generator=generator, device=generator.device if generator else "cpu")
        with torch.no_grad():
            return self._call("gibbs", x, seed.int())

    def get_extra_state(self) -> torch.Tensor:
        """The bytes of the model file, so that a `state_dict` also holds what is not learned, such as column scales."""
        return torch.frombuffer(bytearray(self._trained.to_bytes()), dtype=torch.uint8)

    def set_extra_state(self, state: torch.Tensor) -> None:
        self._trained = Trained.from_bytes(state.cpu().numpy().tobytes())

    def extra_repr(self) -> str:
        return repr(self._trained)

    def _call(self, method: str, x: torch.Tensor, *seed: torch.Tensor, **options: Any) -> torch.Tensor:
        values = x if method == "decode" else self._trained.unlabelled(x)
        x = torch.atleast_1d(torch.as_tensor(values))
        params = [getattr(self, _attribute(name)) for name in self._names]
        dtype = torch.float64 if any(tensor.dtype == torch.float64 for tensor in (x, *params)) else torch.float32
        rows = x.reshape(-1, x.shape[-1]).to(dtype)
        count = len(rows)
        padded = torch.cat([rows, rows[-1:].detach().expand(_padded_count(count) - count, -1)]) if count else rows
        function = _Method(self._trained, self._names, method, tuple(options.items()))
        (result,) = _Bridge.apply(function, padded, *(param.to(dtype) for param in params), *seed)
        return result[:count].reshape(x.shape[:-1] + result.shape[1:])


class _Bridge(torch.autograd.Function):
    """Applies a `Pure` function. Its backward pass is another such function, so gradients of any order work."""

    @staticmethod
    def forward(ctx: Any, function: Pure, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.function = function
        ctx.save_for_backward(*tensors)
        arrays = [tensor.detach().cpu().numpy() for tensor in tensors]
        results = _compiled(tensors[0].dtype == torch.float64)(function, *arrays)
        return tuple(torch.tensor(np.asarray(result), device=tensors[0].device) for result in results)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        gradients = iter(_Bridge.apply(_PullBack(ctx.function, needed), *inputs, *cotangents))
        return None, *(next(gradients).to(x.device) if need else None for x, need in zip(inputs, needed, strict=True))


@dataclass(frozen=True)
class _Method:
    """A method of a machine, as a function of the rows, the parameters and any seed."""

    trained: Trained
    names: tuple[str, ...]
    method: str
    options: tuple[tuple[str, Any], ...]

    def __call__(self, rows: Array, *rest: Array) -> tuple[Array, ...]:
        params, seeds = rest[: len(self.names)], rest[len(self.names) :]
        machine = Machine(dict(zip(self.names, params, strict=True)), self.trained)
        return (getattr(machine, self.method)(*map(jax.random.key, seeds), rows, **dict(self.options)),)


@dataclass(frozen=True)
class _PullBack:
    """The gradients for the `needed` inputs of a function, from its inputs and then its outputs' cotangents."""

    function: Pure
    needed: tuple[bool, ...]

    def __call__(self, *arrays: Array) -> tuple[Array, ...]:
        inputs, cotangents = arrays[: len(self.needed)], arrays[len(self.needed) :]
        _, pull_back = jax.vjp(self.function, *inputs)
        return tuple(gradient for gradient, need in zip(pull_back(cotangents), self.needed, strict=True) if need)


@cache
def _compiled(float64: bool) -> Callable[..., tuple[Array, ...]]:
    return jit(lambda function, *arrays: function(*arrays), float64=float64, static_argnums=0)


def _padded_count(count: int) -> int:
    """One of four sizes in each octave, so that batches of varying length cause few compilations."""
    step = 2 ** max(count.bit_length() - 3, 0)
    return math.ceil(count / step) * step


def _attribute(name: str) -> str:
    """PyTorch allows no dot in the name of a parameter."""
    return name.replace(".", "_")
