//===- Cache.cpp - One model's pages, states and prefixes -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Cache/Cache.h"

#include "Support/Math.h"

using namespace spec::engine;

constexpr int kHiddenPlane = 1;

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static size_t countArrayBytes(const ArrayRecipe &array) {
  constexpr int64_t kCacheLine = 64;
  return roundUp(Tensor(nullptr, array.type, array.shape).getSpan(),
                 kCacheLine);
}

size_t spec::engine::countBlockBytes(const std::vector<ArrayRecipe> &arrays) {
  size_t bytes = 0;
  for (const ArrayRecipe &array : arrays)
    bytes += countArrayBytes(array);
  return bytes;
}

void spec::engine::describeBlocks(const std::vector<ArrayRecipe> &arrays,
                                  char *blocks, int32_t count,
                                  NamedTensors &tensors) {
  size_t blockBytes = countBlockBytes(arrays);
  for (const ArrayRecipe &array : arrays) {
    Sizes sizes = array.shape;
    sizes.insert(sizes.begin(), count);
    Tensor &view = tensors[array.name] = Tensor(blocks, array.type, sizes);
    view.strides[0] = blockBytes / view.getElementBytes();
    blocks += countArrayBytes(array);
  }
}

static std::vector<size_t> listPagePlanes(const ModelRecipe &model,
                                          bool keepsHidden) {
  std::vector<size_t> planes{countBlockBytes(model.pageArrays)};
  if (keepsHidden)
    planes.push_back(kPageSize * model.hiddenSize * model.type.bits / 8);
  return planes;
}

Cache::Cache(const std::shared_ptr<Device> &device, const ModelRecipe &model,
             bool keepsHidden)
    : device(device), pageArrays(model.pageArrays),
      stateArrays(model.stateArrays), hiddenType(model.type),
      hiddenSize(model.hiddenSize),
      pages(device, listPagePlanes(model, keepsHidden)),
      states(device, {countBlockBytes(stateArrays)}) {}

void Cache::handOver(const std::shared_ptr<Device> &other) {
  device = other;
  pages.handOver(other);
  states.handOver(other);
}

void Cache::fix(Budget budget) {
  pages.fix(budget.pages);
  states.fix(budget.states);
}

void Cache::trim(Budget budget) {
  if (pages.getCapacity() <= budget.pages &&
      states.getCapacity() <= budget.states)
    return;
  while (pages.countUsed() > budget.pages)
    evictLeaf();
  while (states.countUsed() > budget.states)
    states.give(tree.evictState());
  std::vector<int32_t *> heldPages, heldStates;
  for (PrefixTree::Node *node : tree.listNodes()) {
    heldPages.push_back(&node->page);
    heldStates.push_back(&node->state);
  }
  pages.shrink(budget.pages, heldPages);
  states.shrink(budget.states, heldStates);
}

void Cache::describe(NamedTensors &tensors) const {
  describeBlocks(pageArrays, pages.getBlock(0, 0), pages.getCapacity(),
                 tensors);
  describeBlocks(stateArrays, states.getBlock(0, 0), states.getCapacity(),
                 tensors);
}

void Cache::evictLeaf() {
  std::unique_ptr<PrefixTree::Node> leaf = tree.evictLeaf();
  pages.give(leaf->page);
  if (leaf->state != kNone)
    states.give(leaf->state);
}

int32_t Cache::takePage() {
  if (pages.countFree() == 0)
    evictLeaf();
  return pages.take();
}

int32_t Cache::takeState() {
  return states.countFree() ? states.take() : tree.evictState();
}

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

bool Cache::open(Context &context, const Text &text, int32_t slots,
                 int32_t spare) {
  if (isRecurrent() && states.countFree() + tree.countStates() == 0)
    return false;
  PrefixTree::Node *root = tree.getRoot();
  int32_t most = text.size() - 1;
  PrefixTree::Match match = isRecurrent() ? tree.findWithState(text, most)
                                          : tree.find(root, text, most);
  // The pages of the match stop being available as they are used.
  int32_t needed = divideUp(std::max(slots, match.length), kPageSize) + spare;
  for (PrefixTree::Node *node = match.whole; node != root; node = node->parent)
    needed -= node->users != 0;
  if (needed > countAvailablePages())
    return false;

  context = {{}, root};
  tree.touch(match.getLast());
  if (isRecurrent()) {
    // This may take the very state that is to be copied, which then stays.
    int32_t source = match.getLast()->state;
    context.state = takeState();
    context.committed = match.length;
    if (source == kNone)
      states.clear(context.state);
    else
      states.copy(context.state, source);
  }
  adopt(context, match);
  return reserve(context, slots);
}

void Cache::adopt(Context &context, const PrefixTree::Match &match) {
  size_t numWhole = match.whole->end / kPageSize;
  context.pages.resize(std::max(context.pages.size(), numWhole), kNone);
  for (auto *node = match.whole; node != context.shared; node = node->parent) {
    int32_t &page = context.pages[node->parent->end / kPageSize];
    if (page != kNone)
      pages.give(page);
    page = node->page;
  }
  tree.addUsers(context.shared, match.whole, 1);
  context.shared = match.whole;
  context.length = match.length;
  if (!match.rest)
    return;
  // This too may take the very page that is to be copied.
  int32_t source = match.rest->page;
  if (context.pages.size() == numWhole)
    context.pages.push_back(takePage());
  pages.copy(context.pages[numWhole], source);
}

void Cache::follow(Context &context, const Text &text) {
  if (isRecurrent())
    return;
  PrefixTree::Match match = tree.find(context.shared, text, text.size() - 1);
  if (match.length > context.length)
    adopt(context, match);
}

bool Cache::reserve(Context &context, int32_t slots) {
  int32_t lacking = divideUp(slots, kPageSize) - context.pages.size();
  if (lacking > countAvailablePages())
    return false;
  for (; lacking > 0; --lacking)
    context.pages.push_back(takePage());
  return true;
}

void Cache::publish(Context &context, const Text &text) {
  // Without a state that ends on them, the pages would serve nobody.
  if (!isRecurrent())
    shareWholePages(context, text);
}

/// Equal texts give equal bits, so a page that the tree has replaces ours.
void Cache::shareWholePages(Context &context, const Text &text) {
  while (context.shared->end + kPageSize <= context.length) {
    PrefixTree::Node *parent = context.shared;
    int32_t &page = context.pages[parent->end / kPageSize];
    context.shared =
        tree.insert(parent, text.getKeys(parent->end, kPageSize), page);
    tree.addUsers(parent, context.shared, 1);
    if (context.shared->page != page)
      pages.give(std::exchange(page, context.shared->page));
  }
}

void Cache::close(Context &context, const Text &text) {
  if (!context.isOpen())
    return;
  // A state may have passed tokens that a stopping rule then took back.
  bool keepsState =
      context.committed > 0 && context.committed <= context.length;
  if (isRecurrent())
    context.length = keepsState ? context.committed : context.shared->end;
  shareWholePages(context, text);

  PrefixTree::Node *last = context.shared;
  size_t numKept = last->end / kPageSize;
  if (int32_t rest = context.length - last->end) {
    int32_t page = context.pages[numKept];
    last = tree.insert(last, text.getKeys(last->end, rest), page);
    numKept += last->page == page;
  }
  for (size_t i = numKept; i < context.pages.size(); ++i)
    pages.give(context.pages[i]);
  if (keepsState && last->state == kNone)
    tree.setState(last, context.state);
  else if (isRecurrent())
    states.give(context.state);
  tree.addUsers(tree.getRoot(), context.shared, -1);
  context = {};
}

//===----------------------------------------------------------------------===//
// Hidden states
//===----------------------------------------------------------------------===//

Tensor Cache::getHidden() const {
  return {pages.getBlock(kHiddenPlane, 0),
          hiddenType,
          {int64_t(pages.getCapacity()) * kPageSize, hiddenSize}};
}

template <typename Copy>
void Cache::forEachHiddenRun(const Context &context, int32_t first,
                             const Tensor &rows, Copy copy) {
  for (int32_t done = 0, count = 0; done < rows.shape[0]; done += count) {
    int32_t slot = first + done;
    count =
        std::min<int32_t>(rows.shape[0] - done, kPageSize - slot % kPageSize);
    Tensor kept = getHidden().slice(0, findRow(context, slot), count);
    copy(kept.data, rows.slice(0, done, count).data, kept.getSpan());
  }
}

void Cache::storeHidden(const Context &context, int32_t first,
                        const Tensor &rows) {
  forEachHiddenRun(context, first, rows, [&](char *kept, char *own, size_t n) {
    device->copy(kept, own, n);
  });
}

void Cache::loadHidden(const Context &context, int32_t first,
                       const Tensor &rows) {
  forEachHiddenRun(context, first, rows, [&](char *kept, char *own, size_t n) {
    device->copy(own, kept, n);
  });
}
