"""The types of arrays, for annotations."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from numpy.typing import NDArray


class Producer(Protocol):
    """An array of any library, of which nothing is asked but DLPack."""

    def __dlpack__(self, *arguments: Any, **options: Any) -> Any: ...


class Array(Producer, Protocol):
    """What the arrays of NumPy, torch and CuPy spell alike."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def nbytes(self) -> int: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __getitem__(self, index: Any, /) -> Any: ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...
    def view(self, *dtype: Any, **options: Any) -> Any: ...
    def reshape(self, *shape: Any, **options: Any) -> Any: ...


ArrayLike: TypeAlias = Producer | Sequence[Any]
"""An input that may also be a list."""
HostArray: TypeAlias = NDArray[Any]
Bits: TypeAlias = tuple[HostArray]
"""NumPy cannot export bf16 or FP8, so such an array travels as a tuple of one array of its bits."""
Operand: TypeAlias = Array | Bits
"""An argument or a result, as a kernel's call takes it."""

if TYPE_CHECKING:
    import typing_extensions
    from torch import Tensor as Tensor

    ArrayT = typing_extensions.TypeVar("ArrayT", bound=Array, default=Any)
    """The caller's type of array, which an op's results have too."""
else:
    # Neither torch nor a variable's default is to be had everywhere that the package runs.
    ArrayT, Tensor = TypeVar("ArrayT", bound=Array), Array
