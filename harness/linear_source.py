"""The source of one linear layer."""

FORMATS = ["f32", "f16", "bf16", "int8", "int4"]

_SOURCE = """
!x = tensor<?x{inputs}x{x}>
!y = tensor<?x{outputs}x{x}>
!weight = !spec.packed<{outputs}x{inputs}x{format}>
module attributes {{spec.version = 1}} {{
  func.func @linear(%x: !x, %weight: !weight) -> !y {{
    %y = spec.linear %x, %weight : !x, !weight -> !y
    return %y : !y
  }}
}}
"""


def write_source(outputs: int, inputs: int, format: str, input_type: str) -> str:
    element = format.replace("int", "i")
    return _SOURCE.format(outputs=outputs, inputs=inputs, x=input_type, format=element)
