//===- Status.td - The codes that kernels give each request ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_STATUS_TD
#define SPEC_SUPPORT_STATUS_TD

class Spec_Code<int number, string upperName, string comment = ""> {
  int value = number;
  string name = upperName;
  string summary = comment;
}

// An enum of the C API and of Python, which has the record's name there.
class Spec_Codes<string type, string prefix, string comment,
                 list<Spec_Code> members> {
  string cType = type;
  string cPrefix = prefix;
  string summary = comment;
  list<Spec_Code> codes = members;
}

def Spec_Status : Spec_Codes<"spec_request_status", "SPEC_REQUEST_",
    "Why a request failed: the values of any `status`. They never change.", [
  Spec_Code<0, "OK">,
  Spec_Code<1, "BAD_LOGITS",
      "A row of logits that the request needed holds a NaN or +inf.">,
  Spec_Code<2, "NO_ALLOWED_TOKEN", "Every logit of such a row is -inf.">,
  Spec_Code<3, "BAD_DRAFT_LAW",
      "A row of draft logits or probabilities is no distribution.">,
  Spec_Code<4, "TOKEN_OUT_OF_RANGE",
      "A draft, stop or history token is neither -1 nor an id of the "
      "vocabulary.">,
  Spec_Code<5, "INVALID_PARAMETER",
      "A sampling parameter, length, slot or uniform is outside its range.">,
  Spec_Code<6, "BAD_ROW_OFFSETS",
      "The row offsets decrease, leave the tensor, or span over N+1 rows.">,
  Spec_Code<7, "BAD_TREE",
      "A node's parent is not an earlier row, or not the one in its record.">,
  Spec_Code<8, "BAD_VOCABULARY_MAP",
      "A draft vocabulary's map leaves the target's, or names an id twice.">,
  Spec_Code<9, "BAD_PAGE",
      "A page id or a state id that the request needs is out of range.">,
  Spec_Code<10, "BAD_LENGTH",
      "A length is negative, or more than its pages, history or records hold.">,
  Spec_Code<11, "BAD_PATH",
      "A path's rows do not increase, follow the records, or fit its count.">
]>;

def Spec_Finish : Spec_Codes<"spec_finish", "SPEC_FINISH_",
    "Why a request is complete: the values of `finished`.", [
  Spec_Code<0, "NONE">,
  Spec_Code<1, "STOP", "Its last token is a stop token.">,
  Spec_Code<2, "LENGTH", "It has as many tokens as it may have.">
]>;

#endif // SPEC_SUPPORT_STATUS_TD
