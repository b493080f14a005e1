//===- Path.cpp - Reads the path that a rule has accepted -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Path.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

Path Path::scan(Request &request, Value path, Expr lastRow) {
  kernel::Builder &b = request.getBuilder();
  auto visit = [&](Expr i, const Exprs &state) {
    auto seen = kernel::unpack(Path(), state);
    Expr row = request.readAt(path, i).toI64();
    Expr isNext = kernel::equal(seen.length, i.toI32());
    Expr least = seen.last.toI64() + 1;
    Expr extends = isNext & kernel::isWithin(row, least, lastRow.toI64());
    return kernel::pack(
        Path{select(extends, seen.length + 1, seen.length),
             select(extends, row.toI32(), seen.last),
             seen.isSound & (extends | kernel::equal(row, -1))});
  };
  return kernel::unpack(Path(),
                        b.repeat(request.getSize(path, 1),
                                 {b.i32(0), b.i32(0), b.boolean(true)}, visit));
}
