"""Writes functions of arithmetic on tensors."""


def table(name, element, operations, result=None):
    """Returns a function of x and y in which row r of the result is operation number r.

    An operation is some lines that define `%r` from `%a` and `%b`, which are `!in`. It is `!out`.
    """
    rows, result = len(operations), result or element
    vector, matrix = f"tensor<?x{element}>", f"tensor<{rows}x?x{element}>"
    ids, flags, out = (f"tensor<{rows}x?x{kind}>" for kind in ("i32", "i1", result))
    lines = [
        f'func.func @{name}(%a: {matrix} {{spec.name = "x"}}, %y: {vector} {{spec.name = "y"}})',
        f"    -> {out} {{",
        f"%b = spec.broadcast %y along [1] like %a : {vector}, {matrix} -> {matrix}",
        f"%row = spec.iota along 0 like %a : {matrix}",
    ]
    for row, operation in enumerate(operations):
        text = operation.replace("%r", f"%r{row}").replace("%t", f"%t{row}_")
        text = text.replace("!in", matrix).replace("!out", out).replace("!flags", flags)
        lines += [
            text,
            f"%n{row} = arith.constant {row} : i32",
            f"%ns{row} = spec.broadcast %n{row} like %a : i32, {matrix} -> {ids}",
            f"%is{row} = arith.cmpi eq, %row, %ns{row} : {ids}",
            f"%s{row} = arith.select %is{row}, %r{row}, %{f's{row - 1}' if row else 'r0'}"
            f" : {flags}, {out}",
        ]
    return "\n".join([*lines, f"return %s{rows - 1} : {out}", "}\n"])


def unary(name):
    return f"%r = {name} %a : !in"


def binary(name):
    return f"%r = {name} %a, %b : !in"
