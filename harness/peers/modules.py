"""Imports a few of a peer's Python modules, without the rest of the peer or its dependencies."""

import builtins
from collections.abc import Collection, Mapping, Sequence
from types import ModuleType
from typing import Any, NoReturn

from harness.peers.releases import Release


class _Absent:
    """Something that was imported and left out. Using it is an error, so that no result can come
    from a stub unnoticed."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{self._name} is not part of the harness")

    def __bool__(self) -> NoReturn:
        self()


def unchanged(function: Any) -> Any:
    """Stands in for a decorator that only logs or registers."""
    return function


def no_decorator(*args: Any, **kwargs: Any) -> Any:
    """The same, for one that takes arguments."""
    return unchanged


class Package:
    """Runs the modules named in `real` as they were released. What they import from the package's
    other modules is looked up by its bare name in `stand_ins`. `sys.modules` is left alone, so two
    releases can be loaded beside an installed one."""

    def __init__(
        self, release: Release, real: Collection[str], stand_ins: Mapping[str, Any]
    ) -> None:
        self._release, self._real, self._stand_ins = release, real, stand_ins
        self._loaded: dict[str, ModuleType] = {}

    def load(self, name: str) -> ModuleType:
        if name in self._loaded:
            return self._loaded[name]
        path = self._release.fetch() / f"{name.replace('.', '/')}.py"
        # dataclasses look their module up by name, so it borrows one that can be found.
        module = self._loaded[name] = ModuleType(__name__)
        module.__package__ = name.rpartition(".")[0]
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return module

    def _import(
        self,
        name: str,
        scope: Mapping[str, Any] | None = None,
        local_scope: Mapping[str, Any] | None = None,
        members: Sequence[str] | None = None,
        level: int = 0,
    ) -> ModuleType:
        if level and scope:
            name = f"{scope['__package__'].rsplit('.', level - 1)[0]}.{name}"
        if name in self._real:
            return self.load(name)
        if not any(name.split(".")[0] == own.split(".")[0] for own in self._real):
            return builtins.__import__(name, fromlist=members or ())
        stub = ModuleType(name)
        for member in members or ():
            setattr(stub, member, self._stand_ins.get(member, _Absent(f"{name}.{member}")))
        return stub
