"""Finds the kernel that fits a call, and runs it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeAlias

from spec_kernels import _ir, _native
from spec_kernels._arrays import CPU, Array, Device, Framework, choose_device, copy_rows
from spec_kernels._jit import reference
from spec_kernels._jit.cache import (
    WARM_UPS,
    MissingKernelError,
    find_prepared,
    has_prepared_libraries,
    load_library,
    wants_general_kernels,
)
from spec_kernels._jit.status import read_status
from spec_kernels._support.limits import MAX_DRAFTS, MAX_LINEAR_ROWS

Results: TypeAlias = dict[str, tuple[tuple[int, ...], str]]
"""The shape and the type of each result."""

RECORDED_CALLS: ContextVar[list[tuple[_native.Library, str, _native.Tensors]] | None] = ContextVar(
    "recorded_calls", default=None
)
"""If this is a list, it gets each call that has been made."""

_libraries: dict[tuple[object, ...], _native.Library | None] = {}
"""None stands for a general kernel, which takes other arguments."""
_kept_open: set[_native.Library | None] = set()
_signatures: dict[tuple[object, ...], _ir.Signature] = {}


def variant_depth(num_drafts: int) -> int:
    """Rounds up to a power of two from 4, so that a changing depth seldom compiles."""
    return 0 if num_drafts == 0 else max(4, 1 << (num_drafts - 1).bit_length())


def variant_of_rows(num_drafts: int) -> int:
    """Rounds up to 2^k - 1 or 2^k, since a kernel's work goes by its rows, which are one more."""
    is_power_of_two = num_drafts & (num_drafts - 1) == 0
    return num_drafts if is_power_of_two else (1 << num_drafts.bit_length()) - 1


def _choose_blocks(rows: int, device: Device) -> str:
    """A CPU's default variants serve every number of rows. A GPU's are slow to compile together."""
    if device[0] is CPU:
        return ""
    return str(min(8 if rows <= 8 else 1 << (rows - 1).bit_length(), MAX_LINEAR_ROWS))


def _list_flags(depth: int, block: str) -> list[str]:
    return [f"--depths={depth}", *([f"--rows={block}"] if block else [])]


def _list_serving_flags(depth: int, block: str) -> Iterator[list[str]]:
    """Lists a call's own variant, and then those that take more drafts or any number of rows."""
    for deeper in sorted({depth, *map(variant_of_rows, range(depth, MAX_DRAFTS + 1))}):
        for rows in dict.fromkeys([block, ""]):
            yield _list_flags(deeper, rows)


def forget_libraries() -> None:
    """Makes each call look for its library again. A GPU's graph may still use the old one."""
    _kept_open.update(_libraries.values())
    _libraries.clear()


def has_gapped_rows(framework: Framework, array: Array) -> bool:
    return _native.Tensors({"an argument": array}, framework.lender).has_gapped_rows(0)


class Call:
    """The inputs of one call, with their types and ranks checked.

    If the first input goes through a linear op, `rows` says how many rows it has.
    """

    def __init__(
        self, op: str, framework: Framework, inputs: dict[str, object], rows: int | None = None
    ) -> None:
        self._op = op
        self._rows = rows
        self._framework = framework
        self._names = tuple(inputs)
        self._view(inputs)
        self._signature = _signatures.get(self._key) or self._check(inputs)

    def _view(self, inputs: dict[str, object]) -> None:
        self._inputs = inputs
        self.tensors = _native.Tensors(inputs, self._framework.lender)
        static_dims = _ir.count_static_dims(self._op, self._names)
        self._key = (self.tensors.signature(static_dims), self._names)

    def _check(self, inputs: dict[str, object]) -> _ir.Signature:
        signature = _ir.Signature(self._op, self._names, self.tensors)
        copies = {
            name: copy_rows(name, value)
            for i, (name, value) in enumerate(inputs.items())
            if name in signature.read_along and self.tensors.has_gapped_rows(i)
            if not _ir.is_updated(self._op, name)
        }
        if copies:
            self._view(inputs | copies)
        return _signatures.setdefault(self._key, signature)

    def _source(self, form: _ir.Form) -> str:
        return _ir.build_source(self._op, self._signature, form)

    def _generalize(self, form: _ir.Form) -> tuple["Call", _ir.Form] | None:
        """Returns a call with the same results whose kernel serves more calls, if there is one."""
        return None

    def _library(self, form: _ir.Form, depth: int, device: Device) -> _native.Library | None:
        """Returns None if the call is to be generalized."""
        block = "" if self._rows is None else _choose_blocks(self._rows, device)
        key = (self._op, self._signature, form, depth, block, device)
        try:
            return _libraries[key]
        except KeyError:
            pass
        library = _libraries[key] = self._find_library(form, depth, block, device)
        return library

    def _list_variants(self, depth: int, block: str) -> list[list[str]]:
        """Returns the flags of the libraries that may serve the call, its own first."""
        return list(_list_serving_flags(depth, block))

    def _find_library(
        self, form: _ir.Form, depth: int, block: str, device: Device
    ) -> _native.Library | None:
        source = self._source(form)
        if WARM_UPS:
            # A server that may not compile can still warm up on what it has.
            with suppress(MissingKernelError):
                if wants_general_kernels():
                    block = ""
                    if general := self._generalize(form):
                        general[0]._library(general[1], depth, device)
                return load_library(source, _list_flags(depth, block), device)
        if has_prepared_libraries():
            choices = self._list_variants(depth, block)
            if library := find_prepared(source, choices, device):
                return library
            general = self._generalize(form)
            if general and find_prepared(general[0]._source(general[1]), choices, device):
                return None
        return load_library(source, _list_flags(depth, block), device)

    def _allocate(self, shape: tuple[int, ...]) -> object:
        return self._framework.empty(shape)

    def _align(self, heads: tuple[str, ...]) -> None:
        """Copies those of `heads`, the first inputs, that a GPU cannot read where they lie."""
        for index, name in enumerate(heads):
            if self.tensors.has_misaligned_rows(index):
                self._view(self._inputs | {name: copy_rows(name, self._inputs[name])})

    def _execute(
        self,
        form: _ir.Form,
        device: str | None,
        outputs: Iterable[Array],
        depth: int,
        heads: tuple[str, ...] = (),
    ) -> None:
        framework = self._framework
        chosen = choose_device(device, framework)
        library = self._library(form, depth, chosen)
        if library is None:
            general = self._generalize(form)
            assert general
            return general[0]._execute(general[1], device, outputs, depth, heads)
        if chosen[0] is not CPU:
            # The first input of a linear op is its rows.
            self._align(heads if self._rows is None else self._names[:1])
        library.call(self._op, self.tensors, tuple(outputs), self._allocate, framework.stream())
        if (recorded := RECORDED_CALLS.get()) is not None:
            recorded.append((library, self._op, self.tensors))

    def dtype(self, name: str) -> str:
        return self._signature.dtypes[name]

    def run(
        self,
        form: _ir.Form,
        device: str | None,
        results: dict[str, tuple[int, ...]],
        depth: int = 0,
    ) -> tuple[Array, ...]:
        """Returns the op's results, given the name and shape of each."""
        framework = self._framework
        if device == "reference":
            return framework.export(reference.run(self._source(form), self._inputs, results))

        empty, floats = framework.empty, _ir.FLOAT_RESULTS
        outputs = [
            empty(shape, "float32") if name in floats else empty(shape)
            for name, shape in results.items()
        ]
        self._execute(form, device, outputs, depth)
        return framework.export(outputs)

    def fill(
        self,
        form: _ir.Form,
        device: str | None,
        outputs: dict[str, Array],
        depth: int = 0,
        heads: tuple[str, ...] = (),
        status: Array = None,
    ) -> None:
        """Like `run`, into arrays that the caller has made. `status` gets a copy of that output."""
        if status is not None:
            status = read_status(status, self._framework, len(outputs["status"]))
        if device == "reference":
            self._fill_from_reference(form, outputs)
        else:
            self._execute(form, device, outputs.values(), depth, heads)
        if status is not None:
            status[...] = outputs["status"]

    def _fill_from_reference(self, form: _ir.Form, outputs: dict[str, Array]) -> None:
        updated = {name: v for name, v in self._inputs.items() if _ir.is_updated(self._op, name)}
        targets = outputs | updated
        found = reference.run(self._source(form), self._inputs, targets)
        for target, values in zip(targets.values(), found, strict=True):
            reference.store(target, values)


class CacheCall(Call):
    """A call of an op on a cache or a state. Its results take their types from its inputs."""

    def _make_outputs(self, results: Results, zeroed: bool = False) -> dict[str, Array]:
        empty = self._framework.empty_result
        return {name: empty(*result, zeroed) for name, result in results.items()}

    def rehearse(self, form: _ir.Form, device: str | None, results: Results) -> None:
        """Raises whatever `launch` would, and changes nothing. The call cannot be used again."""
        if device == "reference":
            self._source(form)
            return
        library = self._library(form, 0, choose_device(device, self._framework))
        assert library
        library.plan(self._op, self.tensors, tuple(self._make_outputs(results).values()))

    def launch(
        self,
        form: _ir.Form,
        device: str | None,
        results: Results,
        depth: int = 0,
        heads: tuple[str, ...] = (),
        zeroed: bool = False,
        status: Array = None,
    ) -> Iterable[Array]:
        """Returns the op's results, for `Framework.export_result`."""
        outputs = self._make_outputs(results, zeroed or device == "reference")
        self.fill(form, device, outputs, depth, heads, status)
        return outputs.values()


def simulator_counts() -> dict[str, int]:
    """Returns the simulator's launches, bytes and other counts so far in this process."""
    return _native.simulator_counts()
