//===- Model.cpp - What a step needs of a model ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Model/Model.h"

using namespace spec::engine;

int32_t Pass::countRows() const {
  int32_t rows = 0;
  for (const Piece &piece : pieces)
    rows += piece.count;
  return rows;
}

int32_t Pass::countOutputs() const {
  int32_t rows = 0;
  for (const Piece &piece : pieces)
    rows += piece.outputs;
  return rows;
}

std::vector<int32_t> Model::listTokens(const Pass &pass) const {
  std::vector<int32_t> tokens;
  for (const Piece &piece : pass.pieces)
    for (int32_t row = 0; row < piece.count; ++row)
      tokens.push_back(piece.sequence->getToken(piece.first + row + shift));
  return tokens;
}

bool Model::open(Sequence &sequence, int32_t slots, int32_t spare) {
  Context &own = getContext(sequence);
  return !cache || own.isOpen() ||
         cache->open(own, getText(sequence), slots, spare);
}

void Model::follow(Sequence &sequence) {
  if (cache)
    cache->follow(getContext(sequence), getText(sequence));
}

bool Model::reserve(Sequence &sequence, int32_t slots) {
  return !cache || cache->reserve(getContext(sequence), slots);
}

void Model::close(Sequence &sequence) {
  if (cache)
    cache->close(getContext(sequence), getText(sequence));
}

void Model::advance(Sequence &sequence, int32_t length) {
  Context &own = getContext(sequence);
  own.length = length;
  if (cache)
    cache->publish(own, getText(sequence));
}
