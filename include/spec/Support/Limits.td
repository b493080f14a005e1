//===- Limits.td - The integers of the contract ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_LIMITS_TD
#define SPEC_SUPPORT_LIMITS_TD

// `Spec_MaxDrafts` is `kMaxDrafts` in C++, and `MAX_DRAFTS` in Python.
class Spec_Constant<int number, string comment> {
  int value = number;
  string summary = comment;
}

def Spec_SourceVersion
    : Spec_Constant<1, "The newest version of the dialect's syntax.">;

//===----------------------------------------------------------------------===//
// Limits
//===----------------------------------------------------------------------===//

def Spec_MaxVocabulary : Spec_Constant<!shl(1, 22),
    "Bounds a row's partial results, which a CPU kernel keeps on its stack.">;

def Spec_MaxDrafts : Spec_Constant<1024, "The draft tokens of one request.">;

def Spec_MaxHistory : Spec_Constant<!sub(!shl(1, 30), 1),
    "The penalties count a token in 30 bits.">;

def Spec_MaxRanks : Spec_Constant<1024,
    "Every rank merges the partial results of all, in turn.">;

def Spec_MaxCandidates
    : Spec_Constant<4096, "Ranking takes time in the square of this.">;

def Spec_MaxNgram
    : Spec_Constant<1024, "The longest suffix that a lookup matches.">;

def Spec_MaxHeadSize : Spec_Constant<512,
    "A GPU's warp keeps its rows' queries and sums in registers.">;

def Spec_MaxStateSize : Spec_Constant<256,
    "A GPU's thread keeps a column of a recurrent state in registers.">;

def Spec_MaxCaches : Spec_Constant<384,
    "Each cache's address is a kernel parameter, of which a GPU takes 512.">;

def Spec_MaxRecurrentLayers : Spec_Constant<!div(Spec_MaxCaches.value, 3),
    "A recurrent layer has three buffers that count as caches.">;

def Spec_MaxTaps : Spec_Constant<8, "A convolution's taps are unrolled.">;

def Spec_MaxInputs : Spec_Constant<!shl(1, 20),
    "Offsets within a panel of weights, and within a block of rows, are i32s.">;

def Spec_MaxLinearRows : Spec_Constant<64,
    "The rows of one pass over weights, which a GPU's shared memory holds.">;

def Spec_MaxExperts : Spec_Constant<1024,
    "Ranking a row's experts takes time in the square of this.">;

def Spec_MaxChosenExperts : Spec_Constant<32,
    "A block's choices are sorted in a GPU's shared memory.">;

def Spec_MaxRotaryPairs : Spec_Constant<512,
    "A token's sines and cosines are in a GPU's shared memory.">;

def Spec_MaxListLength
    : Spec_Constant<4096, "Each element of a list is an argument of the call.">;

def Spec_MaxCallDepth
    : Spec_Constant<64, "Calls within calls, which ends a recursion.">;

def Spec_MaxProgramOps : Spec_Constant<100000,
    "The ops of an entry point, once its calls are written out.">;

def Spec_MaxContext : Spec_Constant<!shl(1, 30),
    "Positions are i32s, with room for a tree and a last tile.">;

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

def Spec_ConfidenceBins : Spec_Constant<16,
    "`spec.top_confidence` keeps a tally for each of so many bins.">;

def Spec_PanelOutputs
    : Spec_Constant<64, "The outputs in a panel of packed weights.">;

def Spec_GroupInputs
    : Spec_Constant<32, "The inputs in a group of packed weights.">;

def Spec_HeadStep : Spec_Constant<4,
    "A recurrent head is made of runs of so many f32s, which move at once.">;

def Spec_RecordStep : Spec_Constant<16,
    "A recurrent layer's records are whole cache lines of so many f32s.">;

#endif // SPEC_SUPPORT_LIMITS_TD
