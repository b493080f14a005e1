"""Writes random programs, and inputs for them.

Every tensor in a program is a matrix with a row for each request. A step reads any of the matrices
in scope and adds one, so many are read again after another has been made from them.
"""

import random
from typing import NamedTuple

from cache_harness import array, noise
from linear_harness import pack

BATCH, VOCABULARY, HEAD, SLOTS = 3, 100, 16, 6
MAX_TRIPS = 3


class Matrix(NamedTuple):
    name: str
    width: int


class MovingProgram:
    """Moves and adds integers, so that the reference's results are exact.

    It tests where the compiler puts tensors: in place, in an output, or in a shared buffer.
    """

    element = "i32"
    widths = (2, 4, 4, 8)

    def __init__(self, name, num_steps):
        self.name, self.count = name, 0
        self.arguments, self.inputs, self.lines, self.helpers = [], {}, [], []
        self.indices = []  # Those of the loops that are open.
        scope = [self.add_input(random.choice(self.widths)) for _ in range(2)]
        self.define_constants(scope[0])
        self.extend(scope, num_steps)
        results = [scope[-1], *random.choices(scope, k=2)]
        self.source = "".join(self.helpers) + self.close(name, self.arguments, results)

    def type(self, width, element=None):
        return f"tensor<?x{width}x{element or self.element}>"

    def types(self, matrices):
        return ", ".join(self.type(matrix.width) for matrix in matrices)

    def fresh(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.fresh())} = {text}")
        return name

    def add_argument(self, type_, value):
        name = self.fresh()
        self.arguments.append(f'{name}: {type_} {{spec.name = "{name[1:]}"}}')
        self.inputs[name[1:]] = value
        return name

    def draw_values(self, width):
        return array(lambda *_: random.randrange(1000), BATCH, width)

    def add_input(self, width):
        return Matrix(self.add_argument(self.type(width), self.draw_values(width)), width)

    def define_constants(self, matrix):
        self.lines += [f"%c{i} = arith.constant {i} : index" for i in range(MAX_TRIPS + 1)]
        self.lines.append(f"%batch = tensor.dim {matrix.name}, %c0 : {self.type(matrix.width)}")

    def close(self, name, arguments, results, visibility=""):
        header = (
            f"func.func {visibility} @{name}({', '.join(arguments)}) -> ({self.types(results)})"
        )
        end = f"return {', '.join(result.name for result in results)} : {self.types(results)}"
        return "\n  ".join([header + " {", *self.lines, end]) + "\n}\n"

    def list_steps(self):
        steps = [self.combine, self.slice, self.concat, self.insert, self.insert, self.transpose]
        return steps + [self.call] + [self.loop] * (2 - len(self.indices))

    def extend(self, scope, num_steps, steps=None):
        for _ in range(num_steps):
            step = random.choice(steps or self.list_steps())
            scope += step(random.choice([scope[-1], random.choice(scope)]), scope)

    def fit(self, width, scope):
        """Returns a matrix of this width, which is cut from the others if need be."""
        if alike := [matrix for matrix in scope if matrix.width == width]:
            return random.choice([alike[-1], random.choice(alike)])
        matrix = random.choice(scope)
        while matrix.width < width:
            (matrix,) = self.concat(matrix, scope)
        return self.slice(matrix, scope, width)[0]

    def draw_window(self, whole, width):
        """Returns the offsets, sizes and strides of `width` columns, which may move with a loop."""
        stride = random.choice([1, 1, 2]) if 2 * width <= whole else 1
        room = whole - (width - 1) * stride
        moves = self.indices and room >= MAX_TRIPS and random.random() < 0.5
        offset = random.choice(self.indices) if moves else random.randrange(room)
        return f"[0, {offset}] [%batch, {width}] [1, {stride}]"

    def combine(self, x, scope):
        other = self.fit(x.width, scope)
        op = random.choice(["addi", "subi", "xori"])
        return [
            x._replace(name=self.emit(f"arith.{op} {x.name}, {other.name} : {self.types([x])}"))
        ]

    def slice(self, x, scope, width=None):
        width = width or random.choice([w for w in self.widths if w <= x.width])
        window = self.draw_window(x.width, width)
        types = f"{self.type(x.width)} to {self.type(width)}"
        return [Matrix(self.emit(f"tensor.extract_slice {x.name}{window} : {types}"), width)]

    def concat(self, x, scope):
        parts = random.sample([x, self.fit(min(x.width, max(self.widths)), scope)], 2)
        width = sum(part.width for part in parts)
        types = f"({self.types(parts)}) -> {self.type(width)}"
        name = self.emit(f"tensor.concat dim(1) {parts[0].name}, {parts[1].name} : {types}")
        return [Matrix(name, width)]

    def insert(self, x, scope):
        part = self.fit(random.choice([w for w in self.widths if w <= x.width]), scope)
        window = self.draw_window(x.width, part.width)
        types = f"{self.type(part.width)} into {self.type(x.width)}"
        name = self.emit(f"tensor.insert_slice {part.name} into {x.name}{window} : {types}")
        return [Matrix(name, x.width)]

    def split_rows(self, x, *shape):
        """Returns the name and the type of `x` with each row in this shape."""
        type_ = self.type("x".join(map(str, shape)))
        groups = f"[[0], {list(range(1, len(shape) + 1))}]"
        sizes = f"output_shape [%batch, {', '.join(map(str, shape))}]"
        text = f"tensor.expand_shape {x.name} {groups} {sizes} : {self.type(x.width)} into {type_}"
        return self.emit(text), type_

    def join_rows(self, name, type_, width):
        groups = f"[[0], {list(range(1, type_.count('x')))}]"
        text = f"tensor.collapse_shape {name} {groups} : {type_} into {self.type(width)}"
        return Matrix(self.emit(text), width)

    def transpose(self, x, scope):
        """Puts the odd columns before the even ones."""
        half = x.width // 2
        pairs, type_ = self.split_rows(x, half, 2)
        column, columns = self.type(f"1x{half}"), self.type(f"2x{half}")
        parts = []
        for first in 1, 0:
            window = f"[0, 0, {first}] [%batch, {half}, 1] [1, 1, 1]"
            text = f"tensor.extract_slice {pairs}{window} : {type_} to {self.type(half)}"
            parts.append(self.split_rows(Matrix(self.emit(text), half), 1, half)[0])
        joined = self.emit(
            f"tensor.concat dim(1) {', '.join(parts)} : ({column}, {column}) -> {columns}"
        )
        return [self.join_rows(joined, columns, x.width)]

    def loop(self, x, scope):
        initial = [x, *random.choices(scope, k=random.randrange(3))]
        trips = random.randint(0, MAX_TRIPS)
        end = f"%c{trips}"
        if random.random() < 0.5:
            end = self.emit(f"arith.index_cast {self.add_argument('i32', trips)} : i32 to index")
        result, index = self.fresh(), self.fresh()
        carried = [Matrix(self.fresh(), matrix.width) for matrix in initial]
        pairs = ", ".join(f"{a.name} = {b.name}" for a, b in zip(carried, initial, strict=True))
        self.lines.append(
            f"{result}:{len(initial)} = scf.for {index} = %c0 to {end} step %c1"
            f" iter_args({pairs}) -> ({self.types(initial)}) {{"
        )
        self.indices.append(index)
        inner = [*random.sample(scope, 2), *carried]
        self.extend(inner, random.randint(1, 3))
        following = [self.fit(matrix.width, inner).name for matrix in carried]
        self.indices.pop()
        self.lines += [f"scf.yield {', '.join(following)} : {self.types(initial)}", "}"]
        return [Matrix(f"{result}#{i}", matrix.width) for i, matrix in enumerate(initial)]

    def call(self, x, scope):
        outer = self.lines, self.indices
        self.lines, self.indices = [], []
        inner = [Matrix("%x", x.width)]
        self.define_constants(inner[0])
        self.extend(inner, 2, [self.combine, self.slice, self.concat, self.insert])
        name, result = f"{self.name}_{len(self.helpers)}", inner[-1]
        self.helpers.append(self.close(name, [f"%x: {self.types([x])}"], [result], "private"))
        self.lines, self.indices = outer
        text = f"func.call @{name}({x.name}) : ({self.types([x])}) -> {self.types([result])}"
        return [result._replace(name=self.emit(text))]


class ComputingProgram(MovingProgram):
    """Also holds a model's layers and draws tokens, which gives the compiler ops to fuse."""

    widths = (32, 32, 64)

    def __init__(self, name, num_steps):
        self.element = random.choice(["f32", "bf16"])
        super().__init__(name, num_steps)

    def draw_values(self, width):
        return noise(BATCH, width)

    def list_steps(self):
        steps = [self.norm, self.linear, self.residual, self.combine, self.attend, self.draft]
        return steps * 2 + [self.slice, self.concat, self.insert, self.call, self.loop]

    def add_parameter(self, type_, draw):
        """Within a loop, each trip gets its own from a list."""
        if not self.indices:
            return self.add_argument(type_, draw())
        list_type = f"!spec.list<{MAX_TRIPS} x {type_}>"
        values = self.add_argument(list_type, [draw() for _ in range(MAX_TRIPS)])
        return self.emit(f"spec.element {values}[{self.indices[-1]}] : {list_type}")

    def add_weight(self, outputs, inputs):
        format_ = random.choice(["bf16", "i8", "i4"])
        type_ = f"!spec.packed<{outputs}x{inputs}x{format_}>"

        def draw():
            return pack(array(lambda *_: random.gauss(0, inputs**-0.5), outputs, inputs), format_)

        return self.add_parameter(type_, draw), type_

    def add_ids(self, type_, end, *shape):
        return self.add_argument(type_, array(lambda *_: random.randrange(end), BATCH, *shape))

    def combine(self, x, scope):
        type_, other = self.type(x.width), self.fit(x.width, scope)
        bounded = self.emit(f"math.tanh {other.name} : {type_}")
        op = random.choice(["addf", "mulf", "maximumf"])
        return [x._replace(name=self.emit(f"arith.{op} {x.name}, {bounded} : {type_}"))]

    def norm(self, x, scope):
        type_, gain_type = self.type(x.width), f"tensor<{x.width}x{self.element}>"
        gain = self.add_parameter(gain_type, lambda: noise(x.width))
        op = random.choice(["rms_norm", "layer_norm"])
        text = f"spec.{op} {x.name} : {type_} -> {type_} epsilon(0.01) weight({gain} : {gain_type})"
        return [x._replace(name=self.emit(text))]

    def linear(self, x, scope, width=None):
        width = width or random.choice(self.widths)
        weight, weight_type = self.add_weight(width, x.width)
        activation = random.choice(["", "activation(silu)"])
        types = f"{self.type(x.width)}, {weight_type} -> {self.type(width)}"
        return [Matrix(self.emit(f"spec.linear {x.name}, {weight} : {types} {activation}"), width)]

    def residual(self, x, scope):
        (y,) = self.linear(*self.norm(x, scope), scope, x.width)
        return [x._replace(name=self.emit(f"arith.addf {x.name}, {y.name} : {self.type(x.width)}"))]

    def attend(self, x, scope):
        """Rotates a key, appends it to a cache, and attends over that cache."""
        heads = self.widths[0] // HEAD
        rows = [self.fit(self.widths[0], [*scope, x]) for _ in range(3)]
        (query, type_), (key, _), (value, _) = (self.split_rows(r, 1, heads, HEAD) for r in rows)
        grid, ids, reals = "tensor<?x1xi32>", "tensor<?xi32>", f"tensor<{HEAD // 2}xf32>"
        positions, frequencies = (
            self.add_ids(grid, 99, 1),
            self.add_argument(reals, noise(HEAD // 2)),
        )
        key = self.emit(f"spec.rotary {key}, {positions}, {frequencies} : {type_}, {grid}, {reals}")
        cache = f"memref<?x?x{heads}x{HEAD}x{self.element}>"
        k, v = (self.add_argument(cache, noise(BATCH, SLOTS, heads, HEAD)) for _ in "kv")
        state = f"cache({k}, {v} : {cache}) context_lens({self.add_ids(ids, SLOTS)} : {ids})"
        self.emit(f"spec.append_kv rows({key}, {value} : {type_}) {state}")
        output = self.fresh()
        self.lines.append(f"{output}:3 = spec.tree_attention query({query} : {type_}) {state}")
        return [self.join_rows(f"{output}#0", type_, self.widths[0])]

    def draft(self, x, scope):
        """Draws a token from a head with arithmetic on its logits, and embeds that token."""
        (logits,) = self.linear(x, scope, VOCABULARY)
        (logits,) = self.combine(logits, [logits])
        type_, ids = self.type(VOCABULARY), "tensor<?xi32>"
        temperature = self.emit(f"arith.constant {random.choice([0.0, 0.7])} : f32")
        scaled = self.emit(f"spec.temperature {logits.name}, {temperature} : {type_}, f32")
        rng = f"rng({self.add_ids(ids, 99)}, {self.add_ids(ids, 99)} : {ids}, {ids})"
        slot = self.emit("arith.constant 0 : i32")
        table, table_type = self.add_weight(VOCABULARY, self.widths[0])
        drawn, vector = self.fresh(), self.fresh()
        self.lines += [
            f"{drawn}:2 = spec.draft {scaled} : {self.type(VOCABULARY, 'f32')} {rng} slot({slot})",
            f"{vector}:2 = spec.embed {drawn}#0, {table} : {ids}, {table_type}"
            f" -> {self.type(self.widths[0])}, {ids}",
        ]
        return [Matrix(f"{vector}#0", self.widths[0])]
