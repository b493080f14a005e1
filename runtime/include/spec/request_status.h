//===- request_status.h - Why one request of a batch failed ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// Generated from Status.td. Refresh it with: ninja spec-tables

#ifndef SPEC_REQUEST_STATUS_H
#define SPEC_REQUEST_STATUS_H

/// Why a request failed: the values of any `status`. They never change.
typedef enum spec_request_status {
  SPEC_REQUEST_OK = 0,
  /// A row of logits that the request needed holds a NaN or +inf.
  SPEC_REQUEST_BAD_LOGITS = 1,
  /// Every logit of such a row is -inf.
  SPEC_REQUEST_NO_ALLOWED_TOKEN = 2,
  /// A row of draft logits or probabilities is no distribution.
  SPEC_REQUEST_BAD_DRAFT_LAW = 3,
  /// A draft, stop or history token is neither -1 nor an id of the vocabulary.
  SPEC_REQUEST_TOKEN_OUT_OF_RANGE = 4,
  /// A sampling parameter, length, slot or uniform is outside its range.
  SPEC_REQUEST_INVALID_PARAMETER = 5,
  /// The row offsets decrease, leave the tensor, or span over N+1 rows.
  SPEC_REQUEST_BAD_ROW_OFFSETS = 6,
  /// A node's parent is not an earlier row, or not the one in its record.
  SPEC_REQUEST_BAD_TREE = 7,
  /// A draft vocabulary's map leaves the target's, or names an id twice.
  SPEC_REQUEST_BAD_VOCABULARY_MAP = 8,
  /// A page id or a state id that the request needs is out of range.
  SPEC_REQUEST_BAD_PAGE = 9,
  /// A length is negative, or more than its pages, history or records hold.
  SPEC_REQUEST_BAD_LENGTH = 10,
  /// A path's rows do not increase, follow the records, or fit its count.
  SPEC_REQUEST_BAD_PATH = 11
} spec_request_status;

/// Why a request is complete: the values of `finished`.
typedef enum spec_finish {
  SPEC_FINISH_NONE = 0,
  /// Its last token is a stop token.
  SPEC_FINISH_STOP = 1,
  /// It has as many tokens as it may have.
  SPEC_FINISH_LENGTH = 2
} spec_finish;

#endif // SPEC_REQUEST_STATUS_H
