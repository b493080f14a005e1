//===- CompiledModel.cpp - A model whose pass is a part -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Model/CompiledModel.h"

#include "Support/Math.h"

using namespace spec::engine;

CompiledModel::CompiledModel(const ModelRecipe &recipe,
                             Context Sequence::*context, Setting given)
    : Model(recipe, context, /*shift=*/given.hiddenSource ? 1 : 0),
      setting(std::move(given)), constants{std::move(setting.weights)},
      recordArrays(recipe.recordArrays), records(setting.device) {
  cache = setting.cache;
  // A drafter's state lags by a chain that catches up, and then by a tree.
  for (ArrayRecipe &array : recordArrays)
    array.shape.insert(array.shape.begin(),
                       kLongestChain + setting.shape.getNumDrafts());
}

//===----------------------------------------------------------------------===//
// Parts and their arguments
//===----------------------------------------------------------------------===//

const Part &CompiledModel::getPart(const char *name, int32_t size) {
  return setting.parts.get(setting.role + "." + name, size);
}

const Part &CompiledModel::getPass(Pass::Layout layout, int32_t drafts) {
  if (layout != Pass::Chains)
    return getPart(layout == Pass::Trees ? "pass" : "pass_on_levels", drafts);
  // One part has a variant for each shorter chain.
  return getPart("pass_on_chains", drafts < kLongestChain
                                       ? kLongestChain - 1
                                       : setting.shape.getNumDrafts());
}

/// Returns how many drafts down to a level have children.
static int32_t countInner(const Shape &shape, int32_t level) {
  int32_t count = 0;
  for (; level > 0; --level)
    count += shape.levels[level].size();
  return count;
}

void CompiledModel::prepare(const Shape &shape, bool isTarget) {
  getPass(Pass::Chains, 0);
  if (cache->isRecurrent()) {
    getPart("commit_states");
    if (isTarget && !shape.isTree())
      getPass(Pass::Chains, shape.getNumDrafts());
  }
  if (setting.hiddenSource)
    getPart("gather_hidden");
  if (!shape.isTree())
    return;
  if (isTarget) {
    getPass(Pass::Trees, shape.getNumDrafts());
    getPart("commit_keys");
  }
  for (int32_t level = 1; !isTarget && level < shape.getDepth(); ++level)
    getPass(Pass::Levels, countInner(shape, level));
}

const Constants &CompiledModel::getConstants() {
  if (constants.version != cache->getVersion()) {
    constants.version = cache->getVersion();
    cache->describe(constants.tensors);
    int32_t numStates = cache->getStates().getCapacity();
    records.resize(numStates * countRecordBytes());
    describeBlocks(recordArrays, records.data(), numStates, constants.tensors);
  }
  return constants;
}

size_t CompiledModel::countRecordBytes() const {
  return countBlockBytes(recordArrays);
}

Tensor CompiledModel::putPageTable(Step &step,
                                   const std::vector<Piece> &pieces) {
  int64_t width = 0;
  for (const Piece &piece : pieces)
    width = std::max<int64_t>(width, getContext(*piece.sequence).pages.size());
  width = roundUpToPowerOfTwo(width);
  std::vector<int32_t> table(pieces.size() * width, kNone);
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::vector<int32_t> &pages = getContext(*pieces[i].sequence).pages;
    std::copy(pages.begin(), pages.end(), &table[i * width]);
  }
  return step.put(table, {static_cast<int64_t>(pieces.size()), width});
}

Tensor CompiledModel::gatherTargetsHidden(Step &step, const Pass &pass) {
  std::vector<int32_t> rows;
  for (const Piece &piece : pass.pieces)
    for (int32_t slot = piece.first; slot < piece.first + piece.count; ++slot)
      rows.push_back(Cache::findRow(piece.sequence->target, slot));
  Tensor hidden =
      step.allocate(recipe.type, {pass.countRows(), recipe.hiddenSize});
  step.gather(getPart("gather_hidden"), rows, setting.hiddenSource->getHidden(),
              hidden);
  return hidden;
}

//===----------------------------------------------------------------------===//
// Passes
//===----------------------------------------------------------------------===//

/// A pass appends all its keys before it attends, so a chain sees those before.
static std::vector<Piece> cutIntoChains(const std::vector<Piece> &pieces) {
  std::vector<Piece> chains;
  for (const Piece &piece : pieces)
    for (int32_t done = 0; done < piece.count; done += kLongestChain)
      chains.push_back({piece.sequence, piece.first + done,
                        std::min(kLongestChain, piece.count - done), 0});
  return chains;
}

static int32_t findDepthOfRow(const Pass &pass, int32_t row) {
  return pass.layout == Pass::Chains  ? row
         : pass.layout == Pass::Trees ? pass.shape->depths[row]
                                      : pass.level;
}

static Tensor putForEach(Step &step, const std::vector<int32_t> &row,
                         int64_t width, int64_t count) {
  std::vector<int32_t> rows;
  for (int64_t i = 0; i < count; ++i)
    rows.insert(rows.end(), row.begin(), row.begin() + width);
  return step.put(rows, {count, width});
}

Tensor CompiledModel::runOnce(Step &step, const Pass &pass,
                              const Tensor &logits) {
  Tensor hidden =
      step.allocate(recipe.type, {pass.countRows(), recipe.hiddenSize});
  std::vector<int32_t> positions, headRows;
  for (const Piece &piece : pass.pieces) {
    if (setting.keepsHidden)
      unsaved.push_back({piece.sequence, piece.first,
                         hidden.slice(0, positions.size(), piece.count)});
    for (int32_t row = 0; row < piece.count; ++row) {
      if (row >= piece.count - piece.outputs)
        headRows.push_back(positions.size());
      positions.push_back(piece.first + findDepthOfRow(pass, row));
    }
  }

  bool isCut = pass.layout == Pass::Chains && !cache->isRecurrent();
  std::vector<Piece> requests =
      isCut ? cutIntoChains(pass.pieces) : pass.pieces;
  int64_t numRequests = requests.size();
  std::vector<int32_t> offsets{0};
  int32_t drafts = 0;
  for (const Piece &request : requests) {
    offsets.push_back(offsets.back() + request.count);
    drafts = std::max(drafts, request.count - 1);
  }

  Arguments arguments;
  Sizes rowsShape{offsets.back()};
  if (pass.layout == Pass::Trees) {
    drafts = pass.shape->getNumDrafts();
    arguments.emplace_back(
        "parents", putForEach(step, pass.shape->parents, drafts, numRequests));
  } else if (pass.layout == Pass::Levels) {
    drafts = countInner(*pass.shape, pass.level);
    rowsShape = {numRequests, requests[0].count};
    auto findSlot = [&](auto &own) {
      return own.first + drafts + 1 - own.count;
    };
    arguments = {{"parents", putForEach(step, pass.shape->innerParents, drafts,
                                        numRequests)},
                 {"first_slots", step.put(collect(requests, findSlot))}};
  }
  if (setting.hiddenSource)
    arguments.emplace_back(
        "hidden", pass.hidden ? pass.hidden : gatherTargetsHidden(step, pass));
  if (cache->isRecurrent())
    addStates(step, requests, arguments);
  arguments.insert(
      arguments.end(),
      {{"tokens", pass.tokens ? pass.tokens : step.put(listTokens(pass))},
       {"positions", step.put(positions, rowsShape)},
       {"context_lens",
        step.put(collect(requests, [](auto &own) { return own.first; }))},
       {"page_table", putPageTable(step, requests)},
       {"row_offsets", step.put(offsets)},
       {"max_drafts", Tensor::scalar(drafts)},
       {"head_rows", step.put(headRows)},
       {"logits",
        logits ? logits : step.allocate(recipe.type, {0, recipe.vocabulary})},
       {"hidden_states", hidden}});
  step.call(getPass(pass.layout, drafts), arguments, &getConstants());
  return hidden;
}

Tensor CompiledModel::run(Step &step, const Pass &pass, const Tensor &logits) {
  if (cache->isRecurrent() && pass.layout == Pass::Chains)
    return runRecurrently(step, pass, logits);
  return runOnce(step, pass, logits);
}

//===----------------------------------------------------------------------===//
// Verdicts
//===----------------------------------------------------------------------===//

/// The keys of a chain are in place already, and a shorter context drops some.
void CompiledModel::commit(Step &step, const Pass &pass, const Tensor &path,
                           const Tensor &counts) {
  int64_t size = counts.shape[0];
  std::vector<Piece> roots(pass.pieces.begin(), pass.pieces.begin() + size);
  for (Piece &root : roots)
    root.first = root.sequence->getLength() - 1;
  if (pass.layout == Pass::Trees)
    step.call(getPart("commit_keys"),
              {{"path", path},
               {"counts", counts},
               {"context_lens",
                step.put(collect(roots, [](auto &own) { return own.first; }))},
               {"page_table", putPageTable(step, roots)},
               {"status", step.allocate(kI32, {size})}},
              &getConstants());
  if (cache->isRecurrent())
    commitStates(step, roots, path, counts);
}

void CompiledModel::finish(const Batch &batch, const Tensor &path,
                           const int32_t *paths, const int32_t *counts) {
  for (const Unsaved &own : std::exchange(unsaved, {}))
    cache->storeHidden(own.sequence->target, own.first, own.rows);
  for (size_t b = 0; b < batch.size(); ++b) {
    Context &own = batch[b]->target;
    int32_t root = batch[b]->getLength() - 1;
    if (cache->isRecurrent() && counts[b] != 0)
      own.committed = root + counts[b];
    for (int32_t i = 1; setting.keepsHidden && i < counts[b]; ++i)
      if (int32_t row = paths[b * path.shape[1] + i - 1]; row != i)
        cache->storeHidden(
            own, root + i,
            cache->getHidden().slice(0, Cache::findRow(own, root + row), 1));
  }
}
