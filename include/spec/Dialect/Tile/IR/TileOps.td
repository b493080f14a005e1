//===- TileOps.td - The tile dialect --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_TILE_IR_TILEOPS_TD
#define SPEC_DIALECT_TILE_IR_TILEOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::tile";
  let summary = "Matrix products on streamed tiles, for any target";
  let description = [{
    A kernel is the program of one request, as the `kernel` dialect says. Here
    it is a sequence of `tile.jobs`, with scalar code between them.

    | | GPU | CPU |
    |---|---|---|
    | `tile.jobs` | a launch, with a block for each job | a parallel-for |
    | `tile.workers` | the block's warps | a loop |
    | `tile.threads` | the block's threads | a loop |
    | `tile.stream` | `cp.async` into shared memory | packing on the stack |
    | `vector.contract` | `mma.sync`, or FMA for f32 | FMA, or bf16 dot products |
    | `tile.project` | `cp.async` and `mma.sync` | prefetches and register tiles |

    A *tile* is a 2-D vector, which one worker holds in registers. A *column* is
    a tile of width 1, with a number for each row. Tiles exist only inside
    `tile.workers`. They pass through elementwise ops, `vector.broadcast`,
    `scf.if` and `vector.contract`, whose right operand is a streamed tile.

    A worker keeps a tile from one step to the next in a *cell*: a `memref.alloca`
    of tiles, which it indexes by its own number.

    Scalar code in a job is uniform, and its `memref.store`s happen once. The
    bodies of `tile.threads` and `tile.any`, and those that get a row, are not
    uniform, and store with `vector.store`.
  }];
}

def Tile_Tile : VectorOfRank<[2]>;

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

class Tile_RegionOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits> {
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Sharing out work
//===----------------------------------------------------------------------===//

def Tile_JobsOp : Tile_RegionOp<"jobs", [RecursiveMemoryEffects]> {
  let summary = "Independent pieces of a request's work";
  let description = [{
    Runs the body for each number under `count`, which is at most `capacity`, in
    no particular order. Later jobs see what these have written.

    ```mlir
    tile.jobs %count capacity 128 {
    ^bb0(%job: index):
      tile.yield
    }
    ```
  }];
  let arguments = (ins Index:$count, ConfinedAttr<I64Attr, [IntPositive]>:$capacity);
  let assemblyFormat = "$count `capacity` $capacity $region attr-dict";
}

def Tile_WorkersOp : Tile_RegionOp<"workers", [RecursiveMemoryEffects]> {
  let summary = "Runs the body on each of a job's first `count` workers";
  let description = "`count` is at most `capacity`.";
  let arguments = (ins Index:$count, ConfinedAttr<I64Attr, [IntPositive]>:$capacity);
  let assemblyFormat = "$count `capacity` $capacity $region attr-dict";
}

def Tile_ThreadsOp : Tile_RegionOp<"threads", [RecursiveMemoryEffects]> {
  let summary = "Shares the numbers under `count` between a job's threads";
  let arguments = (ins Index:$count);
  let assemblyFormat = "$count $region attr-dict";
}

def Tile_AnyOp : Tile_RegionOp<"any", [RecursiveMemoryEffects]> {
  let summary = "Whether the body yields true for a number under `count`";
  let arguments = (ins Index:$count);
  let results = (outs I1:$result);
  let assemblyFormat = "$count $region attr-dict";
}

def Tile_StreamOp : Tile_Op<"stream"> {
  let summary = "A loop over tiles whose rows are gathered from buffers";
  let description = [{
    At each step, `plan` gets the step's number and yields some scalars. `locate`
    gets those and a row, and yields whether the row exists and its indices in
    every buffer, but for the last. The body gets the plan's scalars and a tile
    from each buffer, which it may use once, as the right operand of a
    `vector.contract`. Elements are widened to the tile's type. Rows that do not
    exist and columns past a buffer's are 0, and are not read.

    `plan` and `locate` run a step ahead of the body, so that the copy overlaps
    it. The buffers have one type, and do not change meanwhile.

    ```mlir
    tile.stream %steps from %keys : memref<?x128xbf16> plan {
    ^bb0(%step: index):
      tile.yield %start : index
    } locate {
    ^bb0(%start: index, %row: index):
      tile.yield %exists, %slot : i1, index
    } body {
    ^bb0(%start: index, %tile: vector<32x128xbf16>):
      tile.yield
    }
    ```
  }];
  let arguments = (ins Index:$count, Variadic<AnyMemRef>:$buffers);
  let regions = (region SizedRegion<1>:$plan, SizedRegion<1>:$locate,
                        SizedRegion<1>:$body);
  let assemblyFormat = [{
    $count `from` $buffers `:` type($buffers)
    `plan` $plan `locate` $locate `body` $body attr-dict
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    TypeRange getPlanTypes() { return getPlan().front().back().getOperandTypes(); }
    Block::BlockArgListType getTiles() {
      return getBody().getArguments().take_back(getBuffers().size());
    }
    VectorType getTileType() { return cast<VectorType>(getTiles()[0].getType()); }
    MemRefType getBufferType() { return cast<MemRefType>(getBuffers()[0].getType()); }
  }];
}

def Tile_ScratchOp : Tile_Op<"scratch"> {
  let summary = "A buffer that a job's threads share";
  let results = (outs Res<AnyStaticShapeMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tile_ProjectOp : Tile_Op<"project", [AttrSizedOperandSegments]> {
  let summary = "Multiplies a few rows by a panel of packed weights";
  let description = [{
    The job's threads together stream `num_groups` blocks of one panel of a
    `!spec.packed`, once. `sums[layer, r, n]` becomes the product of output n's
    weights and row `first_row + r` of `inputs`, over those groups. The order of
    a sum depends on the types and the target alone.

    `num_rows` is from 1 to the number that `sums` has room for, at most 64, and
    `num_groups` is positive. On a CPU, `inputs` has whole groups. On a GPU,
    inputs past a row's end are 0, and rows are aligned to 16 bytes.

    Inputs are f32, or of the weights' float `format`. For an integer format they
    are codes from -127 to 127, as i8, i16 or f32. `factors` then holds two words
    for each row and group: the bits of its f32 scale, and -Z times the sum of
    its codes.

    ```mlir
    tile.project bf16 %x[%first] rows %count by %weights[%panel, %group]
        groups %groups into %sums[%layer]
        : memref<8x768xbf16>, memref<12x24576xi32>, memref<1x8x64xf32>
    ```

    With `twin(%other[%panel] : type)`, a second panel goes into the next layer
    of `sums`, and the two may be streamed together. The bits are those of two
    separate ops. It is for a CPU, and up to 6 rows.
  }];
  let arguments = (ins
    TypeAttr:$format,
    Arg<MemRefRankOf<[F32, F16, BF16, I8, I16], [2]>, "", [MemRead]>:$inputs,
    Arg<Optional<MemRefRankOf<[I32], [2]>>, "", [MemRead]>:$factors,
    Index:$first_row, Index:$num_rows,
    Arg<MemRefRankOf<[I32], [2]>, "", [MemRead]>:$weights,
    Index:$panel, Index:$first_group, Index:$num_groups,
    Arg<MemRefRankOf<[F32], [3]>, "", [MemWrite]>:$sums, Index:$layer,
    Arg<Optional<MemRefRankOf<[I32], [2]>>, "", [MemRead]>:$twin,
    Optional<Index>:$twin_panel);
  let assemblyFormat = [{
    $format $inputs `[` $first_row `]`
    (`factors` `(` $factors^ `:` type($factors) `)`)? `rows` $num_rows
    `by` $weights `[` $panel `,` $first_group `]` `groups` $num_groups
    (`twin` `(` $twin^ `[` $twin_panel `]` `:` type($twin) `)`)?
    `into` $sums `[` $layer `]` attr-dict
    `:` type($inputs) `,` type($weights) `,` type($sums)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getCapacity() { return getSums().getType().getDimSize(1); }
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends the body of an op";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

//===----------------------------------------------------------------------===//
// Making and using tiles
//===----------------------------------------------------------------------===//

def Tile_LoadOp : Tile_RegionOp<"load",
    [AllElementTypesMatch<["buffer", "result"]>]> {
  let summary = "Reads each row of a tile from the last dimension of a buffer";
  let description = [{
    The body gets a row, and yields its other indices. The last dimension is
    static and dense, and columns past it are 0.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$buffer);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat =
      "$buffer `:` type($buffer) `,` type($result) $region attr-dict";
}

def Tile_StoreOp : Tile_RegionOp<"store",
    [AllElementTypesMatch<["buffer", "tile"]>]> {
  let summary = "Writes rows of a tile to the last dimension of a buffer";
  let description = [{
    The body gets a row, and yields whether to write it and its other indices.
    The last dimension is dense, and as long as the tile's.
  }];
  let arguments = (ins Tile_Tile:$tile, Arg<AnyMemRef, "", [MemWrite]>:$buffer);
  let assemblyFormat =
      "$tile `,` $buffer `:` type($buffer) `,` type($tile) $region attr-dict";
}

def Tile_PerRowOp : Tile_RegionOp<"per_row", [RecursiveMemoryEffects]> {
  let summary = "The column of what the body yields for each row";
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "`:` type($result) $region attr-dict";
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "A tile whose every row is 0, 1, 2, ...";
  let results = (outs VectorOfRankAndType<[2], [I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

class Tile_ReductionOp<string mnemonic, string what, string details>
    : Tile_Op<mnemonic, [Pure, TypesMatchWith<
          "the result is a column of the tile", "tile", "result",
          "::mlir::tile::getColumnType($_self)">]> {
  let summary = what;
  let description = details;
  let arguments = (ins VectorOfRankAndType<[2], [F32]>:$tile);
  let results = (outs VectorOfRankAndType<[2], [F32]>:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
}

def Tile_RowMaxOp : Tile_ReductionOp<"row_max", "The maximum of each row",
    "NaN is ignored.">;
def Tile_RowSumOp : Tile_ReductionOp<"row_sum", "The sum of each row",
    "Its order depends on the tile's width and the target alone.">;

#endif // SPEC_DIALECT_TILE_IR_TILEOPS_TD
