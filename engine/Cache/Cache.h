//===- Cache.h - One model's pages, states and prefixes -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_CACHE_CACHE_H
#define SPEC_ENGINE_CACHE_CACHE_H

#include "Cache/Pool.h"
#include "Cache/PrefixTree.h"
#include "Device/Part.h"
#include "Recipe.h"

namespace spec::engine {

/// What a cache holds of one running sequence.
struct Context {
  bool isOpen() const { return shared; }

  /// The first pages are those of the path to `shared`, which nobody writes.
  std::vector<int32_t> pages;
  PrefixTree::Node *shared = nullptr;
  /// So many slots hold the sequence's text.
  int32_t length = 0;
  /// Its recurrent state, and how many tokens that has seen.
  int32_t state = kNone, committed = 0;
};

/// A number of pages, and of recurrent states.
struct Budget {
  int32_t pages, states;
};

/// A page has its slots of all layers in one block, so one copy moves it. The
/// pages of a sequence that has ended stay until their room is needed.
class Cache {
public:
  /// With `keepsHidden`, a slot also holds the model's last hidden state.
  Cache(const std::shared_ptr<Device> &device, const ModelRecipe &model,
        bool keepsHidden);

  void handOver(const std::shared_ptr<Device> &other);
  void fix(Budget budget);
  /// Forgets what does not fit, and frees the memory. No context may be open.
  void trim(Budget budget);

  bool isRecurrent() const { return !stateArrays.empty(); }
  const Pool &getPages() const { return pages; }
  const Pool &getStates() const { return states; }
  int32_t countAvailablePages() const {
    return pages.countFree() + tree.countIdle();
  }

  /// Starts a context with what is known of a text, short of its last slot, and
  /// with room for `slots`. Fails unless `spare` more pages then remain.
  bool open(Context &context, const Text &text, int32_t slots, int32_t spare);
  /// Skips what other sequences have read of the text since then.
  void follow(Context &context, const Text &text);
  bool reserve(Context &context, int32_t slots);
  /// Shares the pages that the context fills.
  void publish(Context &context, const Text &text);
  void close(Context &context, const Text &text);

  /// It changes whenever `describe` would give other tensors.
  uint64_t getVersion() const {
    return pages.getVersion() + states.getVersion();
  }
  /// Sets the arguments that a pass takes the cache by.
  void describe(NamedTensors &tensors) const;

  /// Returns the table of hidden states, and the row of a slot in it.
  Tensor getHidden() const;
  static int32_t findRow(const Context &context, int32_t slot) {
    return context.pages[slot / kPageSize] * kPageSize + slot % kPageSize;
  }
  /// Copies between the hidden states from slot `first` on and `rows`.
  void storeHidden(const Context &context, int32_t first, const Tensor &rows);
  void loadHidden(const Context &context, int32_t first, const Tensor &rows);

private:
  void adopt(Context &context, const PrefixTree::Match &match);
  void shareWholePages(Context &context, const Text &text);
  void evictLeaf();
  int32_t takePage();
  int32_t takeState();
  template <typename Copy>
  void forEachHiddenRun(const Context &context, int32_t first,
                        const Tensor &rows, Copy copy);

  std::shared_ptr<Device> device;
  std::vector<ArrayRecipe> pageArrays, stateArrays;
  DLDataType hiddenType;
  int64_t hiddenSize;
  Pool pages, states;
  PrefixTree tree;
};

/// Returns the bytes of a block that has each array in turn.
size_t countBlockBytes(const std::vector<ArrayRecipe> &arrays);
/// Sets a view of each array, over `count` such blocks.
void describeBlocks(const std::vector<ArrayRecipe> &arrays, char *blocks,
                    int32_t count, NamedTensors &tensors);

} // namespace spec::engine

#endif // SPEC_ENGINE_CACHE_CACHE_H
