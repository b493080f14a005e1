//===- PrefixTree.h - The texts whose pages are kept ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_CACHE_PREFIXTREE_H
#define SPEC_ENGINE_CACHE_PREFIXTREE_H

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

namespace spec::engine {

/// The slots on a page.
constexpr int32_t kPageSize = 64;
constexpr int32_t kNone = -1;

/// A sequence's tokens as one model reads them. A multi-token-prediction head
/// has a `shift` of 1: its slot i follows from tokens i and i + 1.
struct Text {
  using Keys = std::vector<int64_t>;

  /// Returns what tells the contents of these slots from any others.
  Keys getKeys(int32_t first, int32_t count) const;
  int32_t size() const { return tokens.size() - shift; }

  const std::vector<int32_t> &tokens;
  int32_t shift;
};

/// A node is a page, and the path to it spells the text that the page ends.
/// Only a leaf may be partly filled.
class PrefixTree {
public:
  struct Node;
  using Children = std::map<Text::Keys, std::unique_ptr<Node>>;

  struct Node {
    Node *parent = nullptr;
    Children::iterator place = {};
    Children children = {};
    /// The length of its text.
    int32_t end = 0;
    int32_t page = kNone;
    /// The recurrent state after its text, if that has been kept.
    int32_t state = kNone;
    /// How many running sequences have it on their path.
    int32_t users = 0;
    uint64_t lastUse = 0;
  };

  /// The first `length` slots of a text lie on the path to `whole`, and then on
  /// the page of `rest`, which may be null.
  struct Match {
    Node *whole, *rest;
    int32_t length;

    Node *getLast() const { return rest ? rest : whole; }
  };

  PrefixTree() = default;
  PrefixTree(const PrefixTree &) = delete;
  ~PrefixTree();

  Node *getRoot() { return &root; }
  /// Counts the pages that no running sequence uses.
  int32_t countIdle() const { return numIdle; }
  int32_t countStates() const { return stateful.size(); }
  std::vector<Node *> listNodes();

  /// Returns the longest match of at most `most` slots. `from` is known to
  /// match.
  Match find(Node *from, const Text &text, int32_t most);
  /// Returns the longest match that ends with a recurrent state.
  Match findWithState(const Text &text, int32_t most);

  /// Returns the child with these keys, which gets `page` if it is new.
  Node *insert(Node *parent, Text::Keys keys, int32_t page);
  void setState(Node *node, int32_t state);

  /// Adds to the users of `last` and of its ancestors below `first`.
  void addUsers(Node *first, Node *last, int32_t count);
  void touch(Node *node);

  /// Removes the idle leaf that was used longest ago.
  std::unique_ptr<Node> evictLeaf();
  /// Takes the state that was used longest ago from its node.
  int32_t evictState();

private:
  /// A node leaves the two lists while it changes.
  void unlist(Node *node);
  void list(Node *node);

  Node root;
  std::set<std::pair<uint64_t, Node *>> idleLeaves, stateful;
  int32_t numIdle = 0;
  uint64_t now = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_CACHE_PREFIXTREE_H
