"""Lesion the units, channels, layers and attention heads of a PyTorch module."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import torch
import xarray as xr
from torch import Tensor
from torch.nn import Module, MultiheadAttention

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.lesions.experiments.elements import Parts
from lesionlab.lesions.experiments.model import LesionModel

Kind = Literal["units", "channels", "layer", "block", "heads"]
Method = Literal["zero", "mean"]


class TorchModel(LesionModel):
    """A `LesionModel` of a PyTorch module, which is left as it was, even after an error.

    The module runs in evaluation mode and without gradients, and every configuration meets the
    same random numbers.

    Parameters
    ----------
    module
        The network. For an archive, a function that builds it from an agent.
    evaluate
        ``evaluate(module)`` runs it and returns a score (higher is better), a dict of them by task,
        or a labelled array.
    elements
        What to lesion in each submodule, by its name in ``named_modules()``, in which ``*`` stands
        for one level. ``"units"`` are the last axis of its output, and ``"channels"`` the second.
        A ``"layer"`` is its whole output, and a lesioned ``"block"`` passes its input on.
        ``"heads"`` are those of a ``MultiheadAttention``. For any other attention, name its output
        projection and give the number of heads, as in ``("heads", 12)``.
    method
        What a lesioned element sends: ``"zero"``, or its ``"mean"`` in the intact evaluation.
        The mean of a layer is one number.

    Examples
    --------
    >>> import lesionlab as ll
    >>> net = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Softmax(-1))
    >>> model = TorchModel(net, lambda net: net(torch.ones(2))[0], {"0": "units"})
    >>> ll.lesion_effects(ll.run_lesions(model)).lesion_effect.to_series().round(2).to_dict()
    {'0[0]': 0.23, '0[1]': -0.23}
    """

    def __init__(
        self,
        module: Module | Callable[[xr.Dataset], Module],
        evaluate: Callable[[Any], Any],
        elements: Mapping[str, Kind | tuple[Literal["heads"], int]],
        *,
        method: Method = "zero",
    ) -> None:
        check_choice("method", method, get_args(Method))
        if not isinstance(elements, Mapping) or not elements:
            raise InputError('Say what to lesion in each submodule, as in {"fc1": "units"}.')
        self._module, self._evaluate = module, evaluate
        self._wanted, self._method = dict(elements), method
        self._sites = self._survey(module, 0) if isinstance(module, Module) else None

    def elements(self, agent: xr.Dataset) -> Parts:
        """Such as ``fc1[3]``. A submodule's name stands for all of its elements."""
        labels: list[str] = []
        groups = {}
        for site in self._sites or self._survey(self._module(agent), 0):
            groups[site.name] = range(len(labels), len(labels) + site.size)
            numbered = [f"{site.name}[{number}]" for number in range(site.size)]
            labels += [site.name] if site.kind in ("layer", "block") else numbered
        return Parts(labels, groups=groups)

    def scorer(self, agent: xr.Dataset, seed: int) -> Callable[[Array], list[Any]]:
        """See `LesionModel`."""
        module: Any = self._module if self._sites else self._module(agent)
        is_known = self._sites and self._method == "zero"
        sites = self._sites if is_known else self._survey(module, seed)
        return lambda masks: [self._score(module, sites or [], seed, mask) for mask in masks]

    def _score(self, module: Module, sites: list["_Site"], seed: int, mask: Array) -> Any:
        states = np.split(mask, np.cumsum([site.size for site in sites])[:-1])
        with _evaluating(module, seed) as undo:
            for site, kept in zip(sites, states, strict=True):
                if (kept < 1).any():
                    site.lesion(module.get_submodule(site.name), kept, self._method, undo)
            return _plain(self._evaluate(module))

    def _survey(self, module: Module, seed: int) -> list["_Site"]:
        """Evaluate the intact module, to learn the size and the mean of each site."""
        sites: dict[str, _Site] = {}
        known = [name for name, _ in module.named_modules()]
        for pattern, kind in self._wanted.items():
            levels = pattern.count(".")
            names = [n for n in known if n and n.count(".") == levels and fnmatchcase(n, pattern)]
            if not names:
                raise InputError(
                    f"No submodule is named {pattern!r}. Use {', '.join(known[1:40])}."
                )
            sites |= {name: _Site.of(name, kind, module.get_submodule(name)) for name in names}
        with _evaluating(module, seed) as undo:
            for name, site in sites.items():
                site.watch(module.get_submodule(name), undo)
            self._evaluate(module)
        if unused := [name for name, site in sites.items() if not site.count]:
            raise InputError(
                f"evaluate never calls {unused[0]!r}, so a lesion of it would not act."
            )
        return list(sites.values())


@dataclass
class _Site:
    """One submodule, and the features along one axis that its elements divide between them."""

    name: str
    kind: str
    heads: int = 0
    total: Any = 0.0  # Of each feature, over `count` values.
    count: int = 0

    @classmethod
    def of(cls, name: str, kind: Any, module: Any) -> "_Site":
        has_count = isinstance(kind, tuple) and len(kind) == 2 and kind[0] == "heads"
        if has_count:
            check_count("The number of heads", kind[1])
        else:
            check_choice(f"The elements of {name}", kind, get_args(Kind))
        if isinstance(module, MultiheadAttention) and (has_count or kind == "heads"):
            return cls(name, "heads", kind[1] if has_count else module.num_heads)
        # What goes into a whole attention module is not yet divided into heads.
        if kind == "heads" or (has_count and type(module).__name__.endswith("Attention")):
            raise InputError(
                f"{name} is no MultiheadAttention. Name its output projection, and give the "
                f'number of heads, as in {{"{name}.c_proj": ("heads", 12)}}. Its submodules are '
                f"{list(dict(module.named_children()))}."
            )
        return cls(name, *kind) if has_count else cls(name, kind)

    @property
    def size(self) -> int:
        return 1 if self.kind in ("layer", "block") else self.heads or len(self.total)

    def watch(self, module: Module, undo: ExitStack) -> None:
        if self.heads and isinstance(module, MultiheadAttention):
            undo.enter_context(module.register_forward_hook(self._count_heads, with_kwargs=True))
        else:
            undo.enter_context(self._intercept(module, self._count))

    def lesion(self, module: Module, kept: Array, method: Method, undo: ExitStack) -> None:
        share = torch.tensor(kept).repeat_interleave(len(self.total) // len(kept))
        stand_in = (1 - share) * (self.total / self.count if method == "mean" else 0)
        if self.heads and isinstance(module, MultiheadAttention):
            # It projects its heads without calling a module, so there is nothing there to hook.
            weight = module.out_proj.weight
            added = weight @ stand_in.to(weight)
            undo.enter_context(_replaced(weight, weight * share.to(weight)))
            undo.enter_context(_on_output(module, lambda output, _: output + added))
        elif self.kind == "block":
            undo.enter_context(_on_output(module, partial(self._bypass, float(kept[0]))))
        else:
            undo.enter_context(self._intercept(module, lambda x: x * share.to(x) + stand_in.to(x)))

    def _intercept(self, module: Module, change: Callable[[Tensor], Tensor]) -> Any:
        """A hook that shows the site's values to ``change``, with the features last."""
        if self.heads:
            return module.register_forward_pre_hook(lambda _, args: (change(args[0]), *args[1:]))
        if self.kind == "channels":
            return _on_output(module, lambda x, _: change(x.movedim(1, -1)).movedim(-1, 1))
        if self.kind == "units":
            return _on_output(module, lambda x, _: change(x))
        return _on_output(module, lambda x, _: change(x[..., None])[..., 0])

    def _count(self, values: Tensor) -> Tensor:
        rows = values.reshape(-1, values.shape[-1]).cpu().double()
        if (self.count and rows.shape[1] != len(self.total)) or rows.shape[1] % (self.heads or 1):
            raise InputError(
                f"The width of {self.name} ({rows.shape[1]}) changes from call to call, or does "
                "not divide into its heads. Name a submodule that is used in one place."
            )
        self.total, self.count = self.total + rows.sum(0), self.count + len(rows)
        return values

    def _count_heads(self, module: Any, args: Any, kwargs: Any, _: Any) -> None:
        """Attend again, with a projection that leaves the heads as they are."""
        weight, bias = module.out_proj.weight, module.out_proj.bias
        with _replaced(weight, torch.eye(len(weight)).to(weight)):
            self._count(module.forward(*args, **kwargs)[0] - (0 if bias is None else bias))

    def _bypass(self, kept: float, output: Tensor, args: tuple[Any, ...]) -> Tensor:
        if not args or getattr(args[0], "shape", None) != output.shape:
            raise InputError(
                f"{self.name} cannot be a block, as its output is not shaped like its first "
                'positional input. Lesion it as a "layer".'
            )
        return torch.lerp(args[0], output, kept)


def _on_output(module: Module, change: Callable[[Tensor, tuple[Any, ...]], Tensor]) -> Any:
    """A hook that changes the module's output or, of several, the first."""

    def hook(_: Module, args: tuple[Any, ...], output: Any) -> Any:
        first = output[0] if type(output) is tuple else output
        if not isinstance(first, Tensor):
            raise InputError(
                f"A {type(module).__name__} returns a {type(first).__name__}, which cannot be "
                "lesioned. Name a submodule that returns a tensor."
            )
        return (change(first, args), *output[1:]) if first is not output else change(first, args)

    return module.register_forward_hook(hook)


@contextmanager
def _replaced(parameter: Tensor, values: Tensor) -> Iterator[None]:
    original, parameter.data = parameter.data, values
    try:
        yield
    finally:
        parameter.data = original


@contextmanager
def _evaluating(module: Module, seed: int) -> Iterator[ExitStack]:
    """All that is put on the stack is undone on the way out."""
    with ExitStack() as undo:
        for each in module.modules():
            undo.callback(setattr, each, "training", each.training)
        module.eval()
        undo.enter_context(torch.no_grad())
        # The fused transformer layers pass by hooks, and turn padded batches into nested tensors.
        undo.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        undo.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        torch.manual_seed(seed)
        yield undo


def _plain(result: Any) -> Any:
    if isinstance(result, dict):
        return {task: _plain(score) for task, score in result.items()}
    return result.cpu().double().numpy() if isinstance(result, Tensor) else result
