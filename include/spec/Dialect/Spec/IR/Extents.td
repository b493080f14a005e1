//===- Extents.td - The sizes that an op's tensors share ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_EXTENTS_TD
#define SPEC_DIALECT_SPEC_IR_EXTENTS_TD

include "spec/Support/Limits.td"

// What an op lists in `extents`, to say what a letter means in its shapes.
class Spec_Letter;

// A size that several tensors of an op share. `Spec_Batch` is `Extent::Batch`.
// Where two have one letter, it means the first, unless an op lists the other.
class Spec_Extent<string name, string noun, string remark = ""> : Spec_Letter {
  string letter = name;
  // Follows "has a" in diagnostics.
  string meaning = noun;
  string summary = noun # !if(!empty(remark), "", " " # remark);

  // Whether kernels are compiled for one size. Tensors of one entry point may
  // then differ in it, as a draft's vocabulary may from the target's.
  bit isStatic = false;
  // Whether a GPU needs each row along it to have `spec_row_alignment`.
  bit isAlignedOnGPU = false;
  // Whether kernels need the elements along it to be adjacent.
  bit hasUnitStride = isAlignedOnGPU;
  // The greatest size.
  int limit = !if(isStatic, Spec_MaxVocabulary.value, 0x7FFFFFFFFFFFFFFF);
}

// An extent that one of `operands` indexes. If the op has none of them, request
// b owns entry b, and the letter means B.
class Spec_IndexedBy<Spec_Extent indexed, list<string> operands> : Spec_Letter {
  Spec_Extent extent = indexed;
  list<string> indices = operands;
}

def Spec_Batch : Spec_Extent<"B", "batch size">;
def Spec_Drafts
    : Spec_Extent<"N", "number of drafts", "that a request has room for">;
def Spec_Rows
    : Spec_Extent<"T", "number of packed rows", "that a batch has room for">;
let limit = Spec_MaxHistory.value in
def Spec_History : Spec_Extent<"H", "history length", "that there is room for">;
def Spec_Stops : Spec_Extent<"S", "number of stop tokens", "per request">;
def Spec_Pages : Spec_Extent<"pages", "number of pages", "of a KV cache">;
def Spec_PageSize : Spec_Extent<"page_size", "page size", "in slots">;
def Spec_TableWidth : Spec_Extent<"P", "page table width">;
def Spec_PageIndices : Spec_Extent<"I", "number of page indices">;
def Spec_Links : Spec_Extent<"L", "number of parents",
    "in a tree whose last rows are the queries">;
def Spec_Sequences : Spec_Extent<"B", "batch size",
    "of an op that sees the whole batch as one request">;
def Spec_States : Spec_Extent<"states", "number of states">;
def Spec_Records : Spec_Extent<"R", "number of records", "of a state">;

let isStatic = true in {
  def Spec_Words : Spec_Extent<"W", "number of mask words", "of 32 bits each">;
  def Spec_Children : Spec_Extent<"K", "number of children", "of a node">;
  def Spec_Frontier : Spec_Extent<"F", "frontier size", "in nodes">;
  def Spec_Candidates : Spec_Extent<"C", "number of candidates">;
  def Spec_Kept : Spec_Extent<"M", "number of kept nodes">;
  def Spec_QueryHeads : Spec_Extent<"Hq", "number of query heads">;
  def Spec_KVHeads : Spec_Extent<"Hkv", "number of KV heads">;
  def Spec_Panels
      : Spec_Extent<"panels", "number of panels", "of packed weights">;
  def Spec_Bins : Spec_Extent<"bins", "number of bins", "of confidence">;
  def Spec_Numbers : Spec_Extent<"n", "number of elements",
      "where a shape shows a number">;
  def Spec_Lines : Spec_Extent<"rows", "number of rows", "of a matrix">;
  def Spec_ValueHeads : Spec_Extent<"Hv", "number of value heads">;
  def Spec_KeySize : Spec_Extent<"Dk", "key size">;
  def Spec_Heads : Spec_Extent<"H", "number of heads", "of a token">;
  def Spec_Chosen : Spec_Extent<"K", "number of chosen experts", "of a row">;
  def Spec_Taps : Spec_Extent<"W", "convolution width">;
}

let isStatic = true, hasUnitStride = true in {
  def Spec_Vocabulary : Spec_Extent<"V", "vocabulary size">;
  def Spec_Width : Spec_Extent<"X", "row width", "of one tensor alone">;
  def Spec_Outputs
      : Spec_Extent<"out", "number of outputs", "of a linear layer">;
  def Spec_Columns : Spec_Extent<"columns", "number of columns", "of a matrix">;
  def Spec_Experts : Spec_Extent<"E", "number of experts">;
  def Spec_Pairs : Spec_Extent<"P", "number of pairs", "of a rotary op">;
  def Spec_Channels
      : Spec_Extent<"C", "number of channels", "of a convolution">;
}

let isStatic = true, isAlignedOnGPU = true in {
  def Spec_HeadSize : Spec_Extent<"D", "head size">;
  def Spec_ValueSize : Spec_Extent<"Dv", "value size">;
  def Spec_Inputs : Spec_Extent<"in", "number of inputs", "of a linear layer">;
  def Spec_Features : Spec_Extent<"X", "row width", "of a norm">;
  // A panel may be longer than any other static size. Its type bounds it.
  let limit = 0x7FFFFFFFFFFFFFFF in
  def Spec_PanelWords : Spec_Extent<"words", "panel size", "in 32-bit words">;
  def Spec_RecordSize : Spec_Extent<"record", "record size", "in f32s">;
}

def Spec_Budgets : Spec_Extent<"K", "greatest budget", "in draft tokens">;
def Spec_Journal : Spec_Extent<"I", "journal length">;

def Spec_Axis0 : Spec_Extent<"d0", "first size", "of a formula's result">;
def Spec_Axis1 : Spec_Extent<"d1", "second size", "of a formula's result">;
def Spec_Axis2 : Spec_Extent<"d2", "third size", "of a formula's result">;
def Spec_Axis3 : Spec_Extent<"d3", "fourth size", "of a formula's result">;
def Spec_Axis4 : Spec_Extent<"d4", "fifth size", "of a formula's result">;

#endif // SPEC_DIALECT_SPEC_IR_EXTENTS_TD
