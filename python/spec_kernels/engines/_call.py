"""What the drop-in functions share."""

from typing import Any

from spec_kernels._arrays import Framework, Tensor, adopt_in_place, framework_of, is_torch_tensor
from spec_kernels._ir import Form, is_updated
from spec_kernels._jit.calls import Call

_PLAIN = Form()


def read_framework(name: str, tensor: Tensor) -> Framework:
    if not is_torch_tensor(tensor):
        raise TypeError(f"'{name}' must be a torch tensor, not {type(tensor).__name__}")
    return framework_of(name, tensor)


def run(
    op: str,
    framework: Framework,
    arguments: dict[str, Tensor],
    outputs: dict[str, Tensor],
    batch: int,
    device: str | None,
    status: Tensor,
    depth: int = 0,
    form: Form = _PLAIN,
) -> tuple[Tensor, ...]:
    """Fills `outputs`, which `framework` has made, and returns them as tensors.

    An argument that is None is left out, and one that is no tensor is a scalar on the host.
    """
    inputs: dict[str, Any] = {}
    for name, value in arguments.items():
        if value is not None and is_updated(op, name):
            inputs[name] = adopt_in_place(name, value)
        elif value is not None:
            inputs[name] = framework.adopt(name, value) if is_torch_tensor(value) else value
    everything = outputs | {"status": framework.empty((batch,))}
    Call(op, framework, inputs).fill(form, device, everything, depth, status=status)
    return framework.export(list(outputs.values()))


def refuse_lossy_options(**given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            raise NotImplementedError(
                f"{name} changes the output's distribution, so it is not supported"
            )
