"""Finds the kernel that fits a call, and runs it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Generic

from spec_kernels import _ir, _native
from spec_kernels._arrays import (
    CPU,
    ArrayT,
    Device,
    Framework,
    Operand,
    Producer,
    choose_device,
    copy_rows,
)
from spec_kernels._ir import count_static_dims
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
from spec_kernels._jit.variants import choose_blocks, list_flags, list_serving_flags
from spec_kernels._native import Tensors

_libraries: dict[tuple[object, ...], _native.Library | None] = {}
"""None stands for a general kernel, which takes other arguments."""
_kept_open: set[_native.Library | None] = set()
_signatures: dict[object, _ir.Signature] = {}


def forget_libraries() -> None:
    """Makes each call look for its library again. A GPU's graph may still use the old one."""
    _kept_open.update(_libraries.values())
    _libraries.clear()


def find_device(framework: Framework) -> Device:
    """Returns the device whose kernels serve `framework`'s arrays."""
    return choose_device(None, framework)


def find_program(source: str, flag: str, framework: Framework) -> _native.Library:
    """Returns the library of a whole program, for the device that `framework`'s arrays are on."""
    device = find_device(framework)
    if (library := _libraries.get(key := (source, flag, device))) is None:
        library = _libraries[key] = load_library(source, [flag], device)
    return library


def has_gapped_rows(framework: Framework, array: object) -> bool:
    return Tensors({"an argument": array}, framework.lender).has_gapped_rows(0)


class Call(Generic[ArrayT]):
    """The inputs of one call, with their types and ranks checked.

    If the first input goes through a linear op, `rows` says how many rows it has.
    """

    __slots__ = ("_framework", "_inputs", "_names", "_op", "_rows", "_signature", "tensors")

    def __init__(
        self,
        op: str,
        framework: Framework[ArrayT],
        inputs: dict[str, object],
        rows: int | None = None,
    ) -> None:
        self._op = op
        self._rows = rows
        self._framework = framework
        self._names = tuple(inputs)
        self._signature = _signatures.get(key := self._view(inputs)) or self._check(inputs, key)

    def _view(self, inputs: dict[str, object]) -> object:
        """Makes these the inputs, and returns all that decides their signature."""
        self._inputs, names = inputs, self._names
        self.tensors = tensors = Tensors(inputs, self._framework.lender)
        return tensors.signature(count_static_dims(self._op, names)), names

    def _check(self, inputs: dict[str, object], key: object) -> _ir.Signature:
        signature = _ir.Signature(self._op, self._names, self.tensors)
        copies = {
            name: copy_rows(name, value)
            for i, (name, value) in enumerate(inputs.items())
            if name in signature.read_along and self.tensors.has_gapped_rows(i)
            if not _ir.is_updated(self._op, name)
        }
        if copies:
            key = self._view(inputs | copies)
        return _signatures.setdefault(key, signature)

    def _source(self, form: _ir.Form) -> str:
        return _ir.build_source(self._op, self._signature, form)

    def _generalize(self, form: _ir.Form) -> tuple["Call", _ir.Form] | None:
        """Returns a call with the same results whose kernel serves more calls, if there is one."""
        return None

    def _library(self, form: _ir.Form, depth: int, device: Device) -> _native.Library | None:
        """Returns None if the call is to be generalized."""
        # A CPU's default variants serve every number of rows.
        block = "" if self._rows is None or device[0] is CPU else choose_blocks(self._rows)
        key = (self._op, self._signature, form, depth, block, device)
        try:
            return _libraries[key]
        except KeyError:
            pass
        library = _libraries[key] = self._find_library(form, depth, block, device)
        return library

    def _list_variants(self, depth: int, block: str) -> list[list[str]]:
        """Returns the flags of the libraries that may serve the call, its own first."""
        return list(list_serving_flags(depth, block))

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
                return load_library(source, list_flags(depth, block), device)
        if has_prepared_libraries():
            choices = self._list_variants(depth, block)
            if library := find_prepared(source, choices, device):
                return library
            general = self._generalize(form)
            if general and find_prepared(general[0]._source(general[1]), choices, device):
                return None
        return load_library(source, list_flags(depth, block), device)

    def _align(self, heads: tuple[str, ...]) -> None:
        """Copies those of `heads`, the first inputs, that a GPU cannot read where they lie."""
        for index, name in enumerate(heads):
            if self.tensors.has_misaligned_rows(index):
                self._view(self._inputs | {name: copy_rows(name, self._inputs[name])})

    def _execute(
        self,
        form: _ir.Form,
        device: str | None,
        outputs: Iterable[Operand],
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
        library.call(
            self._op, self.tensors, tuple(outputs), framework.workspace, framework.stream()
        )

    def dtype(self, name: str) -> str:
        return self._signature.dtypes[name]

    def run(
        self,
        form: _ir.Form,
        device: str | None,
        results: dict[str, tuple[int, ...]],
        depth: int = 0,
        status: Producer | None = None,
    ) -> tuple[ArrayT, ...]:
        """Returns the op's results, given the name and shape of each."""
        empty, floats = self._framework.empty, _ir.FLOAT_RESULTS[self._op]
        outputs = {
            name: empty(shape, "float32") if name in floats else empty(shape)
            for name, shape in results.items()
        }
        self.fill(form, device, outputs, depth, (), status)
        return self._framework.export(outputs.values())

    def fill(
        self,
        form: _ir.Form,
        device: str | None,
        outputs: Mapping[str, Operand],
        depth: int = 0,
        heads: tuple[str, ...] = (),
        status: Producer | None = None,
    ) -> None:
        """Like `run`, into arrays that the caller has made. `status` gets a copy of that output."""
        report = None if status is None else read_status(status, self._framework, outputs["status"])
        if device == "reference":
            self._fill_from_reference(form, outputs)
        else:
            self._execute(form, device, outputs.values(), depth, heads)
        if report is not None:
            report[...] = outputs["status"]

    def _fill_from_reference(self, form: _ir.Form, outputs: Mapping[str, Operand]) -> None:
        updated = {name: v for name, v in self._inputs.items() if _ir.is_updated(self._op, name)}
        targets = {**outputs, **updated}
        found = reference.run(self._source(form), self._inputs, targets)
        for target, values in zip(targets.values(), found, strict=True):
            reference.store(target, values)

    def rehearse(self, form: _ir.Form, device: str | None, outputs: Mapping[str, Operand]) -> None:
        """Raises whatever `fill` would, and changes nothing. The call cannot be used again."""
        if device == "reference":
            self._source(form)
            return
        library = self._library(form, 0, choose_device(device, self._framework))
        assert library
        library.plan(self._op, self.tensors, tuple(outputs.values()))


def simulator_counts() -> dict[str, int]:
    """Returns the simulator's launches, bytes and other counts so far in this process."""
    return _native.simulator_counts()
