//===- Queue.cpp - Says which requests run --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Queue.h"

#include "Support/Error.h"

using namespace spec::engine;

void Queue::submit(Request request) {
  std::lock_guard lock(mutex);
  submitted.emplace_back(std::move(request));
  ++numUnended;
}

void Queue::cancel(int64_t id) {
  std::lock_guard lock(mutex);
  if (numUnended)
    cancelled.push_back(id);
}

bool Queue::isBusy() const {
  std::lock_guard lock(mutex);
  return numUnended;
}

std::vector<Emission> Queue::receive() {
  std::vector<int64_t> ids;
  {
    std::lock_guard lock(mutex);
    waiting.splice(waiting.end(), submitted);
    ids.swap(cancelled);
  }
  std::sort(ids.begin(), ids.end());
  std::vector<Emission> emissions;
  for (std::list<Sequence> *list : {&running, &waiting}) {
    for (Sequence &own : *list) {
      bool isEmpty = own.request.maxNewTokens == 0;
      if (!isEmpty &&
          !std::binary_search(ids.begin(), ids.end(), own.request.id))
        continue;
      Emission &last = emissions.emplace_back(Emission{own.request.id});
      last.cachedTokens = own.cachedTokens;
      last.isLast = true;
      last.finished = isEmpty ? SPEC_FINISH_LENGTH : SPEC_FINISH_NONE;
    }
  }
  end(emissions);
  return emissions;
}

void Queue::countCached(Sequence &sequence, int32_t before) {
  if (sequence.wasPreempted)
    return;
  sequence.cachedTokens += sequence.target.length - before;
  statistics.cachedTokens += sequence.target.length - before;
}

void Queue::admit() {
  {
    std::lock_guard lock(mutex);
    waiting.splice(waiting.end(), submitted);
  }
  while (!waiting.empty() && running.size() < static_cast<size_t>(maxBatch)) {
    Sequence &next = waiting.front();
    // Without a page to spare for each of the others, it would soon be back.
    if (next.getRoom() == 0 ||
        !target.open(next, next.getLength(), /*spare=*/running.size()))
      return;
    if (!next.wasPreempted)
      statistics.promptTokens += next.getLength();
    countCached(next, 0);
    running.splice(running.end(), waiting, waiting.begin());
  }
}

void Queue::makeRoom() {
  for (auto own = running.begin(); own != running.end(); ++own) {
    while (!target.reserve(*own, own->getLength())) {
      auto youngest = std::prev(running.end());
      release(*youngest);
      youngest->wasPreempted = true;
      ++statistics.preemptions;
      waiting.splice(waiting.begin(), running, youngest);
      if (youngest == own)
        return;
    }
  }
}

std::vector<Piece> Queue::choosePrompts(int32_t rows) {
  Batch readers;
  for (Sequence &own : running) {
    if (own.getBacklog()) {
      int32_t before = own.target.length;
      target.follow(own);
      countCached(own, before);
    }
    if (own.getBacklog())
      readers.push_back(&own);
  }
  // A short prompt passes a long one, which still gets every fourth turn.
  if (++turn % 4 != 0)
    std::sort(readers.begin(), readers.end(), [](auto *a, auto *b) {
      return std::pair(a->getBacklog(), a->request.id) <
             std::pair(b->getBacklog(), b->request.id);
    });
  std::vector<Piece> pieces;
  for (Sequence *own : readers) {
    int32_t count = std::min(rows, own->getBacklog());
    if (count == 0)
      break;
    pieces.push_back({own, own->target.length, count, /*outputs=*/0});
    rows -= count;
  }
  return pieces;
}

void Queue::release(Sequence &sequence) {
  if (drafter)
    drafter->close(sequence);
  target.close(sequence);
}

void Queue::end(const std::vector<Emission> &emissions) {
  std::vector<int64_t> ids;
  for (const Emission &emission : emissions)
    if (emission.isLast)
      ids.push_back(emission.id);
  std::sort(ids.begin(), ids.end());
  auto isEnded = [&](Sequence &own) {
    if (!std::binary_search(ids.begin(), ids.end(), own.request.id))
      return false;
    release(own);
    std::lock_guard lock(mutex);
    --numUnended;
    return true;
  };
  if (!ids.empty())
    for (std::list<Sequence> *list : {&running, &waiting})
      list->remove_if(isEnded);
}

void Queue::releaseAll() {
  for (Sequence &own : running)
    release(own);
}

Sequence &Queue::find(int64_t id) {
  for (Sequence &own : running)
    if (own.request.id == id)
      return own;
  fail(SPEC_ERROR_ARGUMENT, "request ", id, " is not running");
}
