//===- RowOps.td - Ops of the row dialect ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_ROW_IR_ROWOPS_TD
#define SPEC_DIALECT_ROW_IR_ROWOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "spec/Dialect/Row/IR/RowAttributes.td"

class Row_RowOf<list<Type> types> : ConfinedType<StaticShapeTensorOf<types>,
    [HasAnyRankOfPred<[1]>], "row of " # AnyTypeOf<types>.summary,
    "::mlir::RankedTensorType">;
def Row_AnyRow : Row_RowOf<[AnyType]>;
def Row_F32Row : Row_RowOf<[F32]>;
def Row_RowOrOther : Type<Or<[Row_AnyRow.predicate, Neg<IsTensorTypePred>]>,
                          "row, or anything but a tensor">;

class Row_RowOrVectorOf<list<Type> types> : AnyTypeOf<
    [Row_RowOf<types>, VectorOfRankAndType<[1], types>], "", "::mlir::ShapedType">;

class Row_ElementOf<string scalar, string row> : TypesMatchWith<
    scalar # " is an element of " # row, row, scalar,
    "::mlir::getElementTypeOrSelf($_self)">;

class Row_Op<string mnemonic, list<Trait> traits = []>
    : Op<Row_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Making and using rows
//===----------------------------------------------------------------------===//

def Row_LoadOp : Row_Op<"load",
    [AllElementTypesMatch<["buffer", "result"]>, AttrSizedOperandSegments]> {
  let summary = "Reads a row from the last dimension of a buffer";
  let description = [{
    `indices` give the first element, and the last dimension has unit stride.
    The whole row is in bounds, unless it is `clamped`: elements past that
    dimension's static size are then arbitrary. A false `guard` gives zeros and
    reads nothing.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$buffer,
                       Variadic<Index>:$indices, Optional<I1>:$guard,
                       UnitAttr:$clamped);
  let results = (outs Row_AnyRow:$result);
  let builders = [OpBuilder<(ins "Type":$type, "Value":$buffer,
                                 "ValueRange":$indices), [{
    build($_builder, $_state, type, buffer, indices, Value(), false);
  }]>];
  let assemblyFormat = [{
    $buffer `[` $indices `]` (`if` $guard^)? (`clamped` $clamped^)? attr-dict
    `:` type($buffer) `,` type($result)
  }];
  let hasVerifier = 1;
}

def Row_LoadBitsOp : Row_Op<"load_bits"> {
  let summary = "Reads a row of bits from the last dimension of a buffer";
  let description = [{
    The last index counts bits, from the low end of each word. That dimension is
    static and may have any stride. Bits past its end are arbitrary.
  }];
  let arguments = (ins Arg<MemRefOf<[I32]>, "", [MemRead]>:$buffer,
                       Variadic<Index>:$indices);
  let results = (outs Row_RowOf<[I1]>:$result);
  let assemblyFormat =
      "$buffer `[` $indices `]` attr-dict `:` type($buffer) `,` type($result)";
  let hasVerifier = 1;
}

def Row_StoreOp : Row_Op<"store", [AllElementTypesMatch<["buffer", "row"]>]> {
  let summary = "Writes a row into the last dimension of a buffer";
  let arguments = (ins Row_AnyRow:$row, Arg<AnyMemRef, "", [MemWrite]>:$buffer,
                       Variadic<Index>:$indices);
  let assemblyFormat = [{
    $row `,` $buffer `[` $indices `]` attr-dict `:` type($buffer) `,` type($row)
  }];
  let hasVerifier = 1;
}

def Row_ScatterOp : Row_Op<"scatter", [
    AllShapesMatch<["values", "indices", "mask"]>]> {
  let summary = "Updates a buffer's integers at the given indices";
  let description = [{
    Only elements whose mask is set take part, and their indices are in bounds.
    A float is first truncated to an integer. Workers may update the same
    element, and the order has no effect. The op belongs in a sweep.
  }];
  let arguments = (ins Row_Update:$update,
      Row_RowOrVectorOf<[I32, F32]>:$values,
      Arg<MemRefRankOf<[I32, I64], [1]>, "", [MemRead, MemWrite]>:$buffer,
      Row_RowOrVectorOf<[I32]>:$indices,
      Row_RowOrVectorOf<[I1]>:$mask);
  let assemblyFormat = [{
    $update $values `,` $buffer `[` $indices `]` `if` $mask attr-dict `:`
    type($values) `,` type($buffer) `,` type($indices) `,` type($mask)
  }];
  let hasVerifier = 1;
}

def Row_IotaOp : Row_Op<"iota", [Pure]> {
  let summary = "The row `start`, `start + 1`, ...";
  let arguments = (ins I32:$start);
  let results = (outs Row_RowOf<[I32]>:$result);
  let assemblyFormat = "$start attr-dict `:` type($result)";
}

def Row_SliceOp
    : Row_Op<"slice", [Pure, AllElementTypesMatch<["row", "result"]>]> {
  let summary = "A run of a row's elements, which must all exist";
  let arguments = (ins Row_AnyRow:$row, Index:$start);
  let results = (outs Row_AnyRow:$result);
  let assemblyFormat =
      "$row `[` $start `]` attr-dict `:` type($row) `to` type($result)";
}

def Row_ResizeOp
    : Row_Op<"resize", [Pure, AllElementTypesMatch<["row", "result"]>]> {
  let summary = "A row cut short, or extended with arbitrary elements";
  let arguments = (ins Row_AnyRow:$row);
  let results = (outs Row_AnyRow:$result);
  let assemblyFormat = "$row attr-dict `:` type($row) `to` type($result)";
}

def Row_TakeOp : Row_Op<"take", [Pure, AllElementTypesMatch<["row", "result"]>,
                                 AllShapesMatch<["indices", "result"]>]> {
  let summary = "A row's elements at the given indices";
  let description = "An index out of range gives an arbitrary element.";
  let arguments = (ins Row_AnyRow:$row, Row_RowOf<[I32]>:$indices);
  let results = (outs Row_AnyRow:$result);
  let assemblyFormat = [{
    $row `[` $indices `]` attr-dict `:` type($row) `,` type($indices)
    `to` type($result)
  }];
}

def Row_ExtractOp
    : Row_Op<"extract", [NoMemoryEffect, Row_ElementOf<"result", "row">]> {
  let summary = "One element of a row";
  let arguments = (ins Row_AnyRow:$row, Index:$index);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$row `[` $index `]` attr-dict `:` type($row)";
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

def Row_MapOp : Row_Op<"map", [MemoryEffects<[MemRead]>, Elementwise]> {
  let summary = "Runs scalar code on each element";
  let description = [{
    The body is not uniform: each lane runs it on its own elements. It may read
    memory, and must be safe for any value, since a tile may pass the row's end.
  }];
  let arguments = (ins AnyType:$input);
  let results = (outs AnyType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$input `:` type($input) `->` type($result) $region attr-dict";
  let hasRegionVerifier = 1;
}

def Row_CountOp : Row_Op<"count", [MemoryEffects<[MemRead]>, Elementwise,
                                   AllTypesMatch<["ids", "counts", "result"]>]> {
  let summary = "Adds how often each id occurs in a short list";
  let description = [{
    The list starts at node `first`, and ends before node 0. The body gets a
    node, and yields its id and the next node. This gives a row a few changes of
    its own, such as its ancestors, without a copy.

    ```mlir
    %total = row.count %ids, %counts from %row : tensor<32000xi32> {
    ^bb0(%node: index):
      row.yield %token, %parent : i32, index
    }
    ```
  }];
  let arguments = (ins TypeOrValueSemanticsContainer<I32, "i32-like">:$ids,
                       TypeOrValueSemanticsContainer<I32, "i32-like">:$counts,
                       Index:$first);
  let results = (outs TypeOrValueSemanticsContainer<I32, "i32-like">:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$ids `,` $counts `from` $first `:` type($ids) $region attr-dict";
  let hasRegionVerifier = 1;
}

def Row_UniformOp : Row_Op<"uniform", [Pure, Elementwise,
    TypesMatchWith<"the result has the shape of the id", "id", "result",
                   "::mlir::kernel::withF32Elements($_self)">]> {
  let summary = "The random number in (0, 1) of a key";
  let description = [{
    Philox4x32-10 as `Random.h` defines it, rounded to f32. Values near 0 keep
    all 64 random bits of resolution.
  }];
  let arguments = (ins TypeOrValueSemanticsContainer<I32, "i32-like">:$id,
                       I64:$seed, I64:$position, I32:$stream);
  let results = (outs TypeOrValueSemanticsContainer<F32, "f32-like">:$result);
  let assemblyFormat = [{
    $id `key` `(` $seed `,` $position `,` $stream `)` attr-dict `:` type($id)
  }];
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

def Row_ReduceOp : Row_Op<"reduce", [Pure]> {
  let summary = "The sum or the maximum of a row";
  let description = [{
    The order of a sum depends on the row's length and the target alone. `max`
    ignores NaN.
  }];
  let arguments = (ins Row_Combiner:$combiner, Row_F32Row:$row);
  let results = (outs F32:$result);
  let assemblyFormat = "$combiner $row attr-dict `:` type($row)";
}

def Row_ArgMaxOp : Row_Op<"argmax", [Pure,
    TypesMatchWith<"each value has a label", "values", "labels",
      "::llvm::cast<::mlir::ShapedType>($_self).clone("
      "::mlir::IntegerType::get($_self.getContext(), 32))">]> {
  let summary = "The maximum of a row, and the label of its first occurrence";
  let description = [{
    Labels must not decrease along the row. NaN is ignored. The label is
    arbitrary when no value is above -inf.
  }];
  let arguments = (ins Row_F32Row:$values, Row_RowOf<[I32]>:$labels);
  let results = (outs F32:$max, I32:$label);
  let assemblyFormat = "$values `,` $labels attr-dict `:` type($values)";
}

def Row_BlockSumOp : Row_Op<"block_sum", [Pure, InferTypeOpAdaptor]> {
  let summary = "The sum of each block of 128 elements";
  let description = "The last block may be shorter.";
  let arguments = (ins Row_F32Row:$row);
  let results = (outs Row_F32Row:$result);
  let assemblyFormat = "$row attr-dict `:` type($row)";
}

def Row_NormalizerOp : Row_Op<"normalizer", [Pure]> {
  let summary = "What a softmax needs, in one sweep";
  let description = [{
    Gives the row's *peak* and the sum of `exp(logit - peak)`. The peak is the
    largest logit, except that it is +inf if any logit is NaN. The sum is
    meaningful only if the peak is finite.
  }];
  let arguments = (ins Row_F32Row:$logits);
  let results = (outs F32:$peak, F32:$sum);
  let assemblyFormat = "$logits attr-dict `:` type($logits)";
}

def Row_ThresholdOp : Row_Op<"threshold", [Pure]> {
  let summary = "The cutoff of a top-k or top-p filter, found without a sort";
  let description = [{
    A logit above -inf is kept if the greater ones weigh less than `goal`: their
    `count`, or the `mass` that they have in the softmax. `goal` is positive,
    and under 1 for a mass. Those kept are the ones at or above `cutoff`. `kept`
    is their number, or their sum of `exp(logit - peak)`.

    `keys` may give a row of narrow floats that ranks those logits in the same
    way. The cutoff then applies to the keys, and takes fewer sweeps.

    The peak is as in `row.normalizer`. If it is not finite, the cutoff is the
    peak and `kept` is 0.
  }];
  let arguments = (ins Row_Measure:$measure, Row_F32Row:$logits, F32:$goal,
                       Optional<Row_RowOf<[F16, BF16]>>:$keys);
  let results = (outs F32:$cutoff, F32:$peak, F32:$kept);
  let assemblyFormat = [{
    $measure $logits `,` $goal (`keys` `(` $keys^ `:` type($keys) `)`)?
    attr-dict `:` type($logits)
  }];
  let hasVerifier = 1;
}

defvar Row_FirstBlock = DefaultValuedOptionalAttr<I32Attr, "0">;

def Row_DrawOp : Row_Op<"draw", [Pure]> {
  let summary = "Draws an index with probability proportional to its weight";
  let description = [{
    A race in two levels: first the block of 128 ids with the greatest
    `weight / E`, then the id within it, each E being an independent standard
    exponential. A weight of zero never wins. Weights lie in [0, 2^50], and at
    least one is 2^-50 or more. Ids count from the block `first_block`.
  }];
  let arguments = (ins Row_F32Row:$weights, I64:$seed, I64:$position,
                       I32:$stream, Row_FirstBlock:$first_block);
  let results = (outs I32:$token);
  let assemblyFormat = [{
    $weights `key` `(` $seed `,` $position `,` $stream `)` attr-dict
    `:` type($weights)
  }];
}

def Row_SampleOp : Row_Op<"sample", [Pure]> {
  let summary = "Draws an index from the softmax of a row, in one sweep";
  let description = [{
    The race of `row.draw` on `exp(logit - peak)`. The peak is as in
    `row.normalizer`, and the token is meaningful only if it is finite.
  }];
  let arguments = (ins Row_F32Row:$logits, I64:$seed, I64:$position,
                       I32:$stream, Row_FirstBlock:$first_block);
  let results = (outs F32:$peak, I32:$token);
  let assemblyFormat = [{
    $logits `key` `(` $seed `,` $position `,` $stream `)` attr-dict
    `:` type($logits)
  }];
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

def Row_WalkOp : Row_Op<"walk", [RecursiveMemoryEffects]> {
  let summary = "Visits some of a request's rows, starting at the root";
  let description = [{
    The body gets a row number and the state. It yields the number of the next
    row, which it has not visited yet, and the new state. The walk ends at the first
    number outside `[0, limit)`; `limit` is at most `capacity`.

    The body must be safe to run on any row under `limit`, visited or not. That
    lets `row-split-stages` sweep all the rows at once.

    ```mlir
    %last = row.walk %limit capacity 5 state(%zero : index) {
    ^bb0(%row: index, %state: index):
      row.yield %next, %row : index, index
    }
    ```
  }];
  let arguments = (ins Index:$limit, I64Attr:$capacity,
                       Variadic<AnyType>:$state);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $limit `capacity` $capacity
    `state` `(` ($state^ `:` type($state))? `)`
    custom<SameTypes>(ref(type($state)), type($results)) $region attr-dict
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Block *getBody() { return &getRegion().front(); }
    BlockArgument getRow() { return getBody()->getArgument(0); }
  }];
}

def Row_SweepOp : Row_Op<"sweep", [RecursiveMemoryEffects]> {
  let summary = "Shares the chunks of a long row between a team's workers";
  let description = [{
    Runs the body once for each chunk number in `[begin, end)`, each on one
    worker, in no particular order. Element i of a result is the scalar that
    chunk i yielded; a sweep with results covers chunks 0 up to their length.
    A `light` sweep is too little work to wake threads for. In a sweep of
    `jobs`, each chunk is worth a thread, however few there are.

    ```mlir
    %sums = row.sweep %c0 to %c149 -> tensor<149xf32> {
    ^bb0(%chunk: index):
      row.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins Index:$begin, Index:$end,
                       DefaultValuedAttr<Row_Work, "Work::Usual">:$work);
  let results = (outs Variadic<Row_AnyRow>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    ($work^)? $begin `to` $end (`->` type($results)^)? $region attr-dict
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Block *getBody() { return &getRegion().front(); }
    BlockArgument getChunk() { return getBody()->getArgument(0); }
    /// Returns the number of chunks, if the bounds are constants.
    std::optional<int64_t> getStaticNumChunks();
  }];
}

def Row_TaskOp : Row_Op<"task", [RecursiveMemoryEffects]> {
  let summary = "Sweeps that one team runs from start to end";
  let description = [{
    Runs the body, which yields scalars. `row-split-stages` gives it to one team
    as a whole, so its sweeps may depend on each other and on scratch memory at
    no cost in launches. What it writes elsewhere may be read only under a test
    of one of its results.
  }];
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`->` type($results)^)? $region attr-dict";
  let hasRegionVerifier = 1;
}

def Row_YieldOp : Row_Op<"yield", [Pure, Terminator,
    ParentOneOf<["CountOp", "ExchangeOp", "MapOp", "SweepOp", "TaskOp",
                 "WalkOp"]>]> {
  let summary = "Ends the body of an op";
  let arguments = (ins Variadic<Row_RowOrOther>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

//===----------------------------------------------------------------------===//
// Rows that several ranks hold
//===----------------------------------------------------------------------===//

def Row_JoinOp : Row_Op<"join"> {
  let summary = "Makes a kernel one rank of a group";
  let description = [{
    The operands are those of `spec.group`. A kernel has at most one such op, in
    its entry block and before any exchange.
  }];
  let arguments = (ins I32:$round, MemRefRankOf<[I32], [1]>:$journal,
      MemRefRankOf<[I32], [2]>:$progress,
      ConfinedAttr<I64Attr, [IntNonNegative]>:$rank,
      ConfinedAttr<I64Attr, [IntPositive]>:$ranks);
  let assemblyFormat = [{
    $rank `of` $ranks `round` `(` $round `)`
    `journal` `(` $journal `:` type($journal) `)`
    `progress` `(` $progress `:` type($progress) `)` attr-dict
  }];
}

def Row_ShardOp
    : Row_Op<"shard", [Pure, AllElementTypesMatch<["part", "result"]>]> {
  let summary = "A row of which this rank holds only a part";
  let description = [{
    The part starts at element `offset`. The ranks' parts follow each other in
    the order of the ranks, and cover the row.
  }];
  let arguments = (ins Row_AnyRow:$part,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$offset);
  let results = (outs Row_AnyRow:$result);
  let assemblyFormat =
      "$part `at` $offset attr-dict `:` type($part) `to` type($result)";
  let hasVerifier = 1;
}

def Row_ExchangeOp : Row_Op<"exchange", [RecursiveMemoryEffects]> {
  let summary = "Gathers a few numbers from every rank";
  let description = [{
    Each rank runs the body, which yields scalars or rows. Result i holds what
    every rank yielded as value i, in the order of the ranks.

    ```mlir
    %sums = row.exchange -> tensor<4xf32> {
      %sum = row.reduce add %part : tensor<8000xf32>
      row.yield %sum : f32
    }
    ```
  }];
  let results = (outs Variadic<Row_RowOf<[F32, I32]>>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`->` type($results) $region attr-dict";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Block *getBody() { return &getRegion().front(); }
    /// Returns how many numbers a yielded value holds.
    static int64_t countWords(Value sent) {
      return isRow(sent) ? getLength(sent) : 1;
    }
  }];
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

def Row_CompressOp
    : Row_Op<"compress", [Pure, AllTypesMatch<["values", "result"]>]> {
  let summary = "Moves the elements whose mask is set to the front, in order";
  let description = [{
    The other elements of the result are arbitrary ones of `values`. Only a CPU
    has this op.
  }];
  let arguments = (ins VectorOfLengthAndType<[8], [F32]>:$values,
                       VectorOfLengthAndType<[8], [I1]>:$mask);
  let results = (outs VectorOfLengthAndType<[8], [F32]>:$result);
  let assemblyFormat =
      "$values `if` $mask attr-dict `:` type($values) `,` type($mask)";
  let extraClassDeclaration = "static constexpr int64_t kWidth = 8;";
}

#endif // SPEC_DIALECT_ROW_IR_ROWOPS_TD
