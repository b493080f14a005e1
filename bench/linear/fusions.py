"""What the tables of the linear kernel's fusions share."""

from torch import Tensor

from bench.linear.contenders import choose_input_type
from bench.linear.shapes import Shape
from bench.linear.weights import FLOATS, Call, draw
from bench.tables import Row, micros, ratio
from bench.timing import time_calls

FUSED_FORMATS = ["bf16", "int4"]


def draw_inputs(rows: int, shape: Shape, format: str) -> Tensor:
    return draw(rows, shape.inputs).to(FLOATS[choose_input_type(format)])


def compare_fusion(fused: Call, unfused: Call, rounds: int) -> Row:
    seconds = time_calls({"fused": fused, "unfused": unfused}, rounds)
    return {
        "Fused (µs)": micros(seconds["fused"]),
        "Unfused (µs)": micros(seconds["unfused"]),
        "Speed-up": ratio(seconds["unfused"] / seconds["fused"]),
    }
