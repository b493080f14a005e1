//===- PrefixTree.cpp - The texts whose pages are kept --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Cache/PrefixTree.h"

#include <algorithm>

using namespace spec::engine;
using Node = PrefixTree::Node;

Text::Keys Text::getKeys(int32_t first, int32_t count) const {
  Keys keys(count);
  for (int32_t i = 0; i < count; ++i)
    keys[i] = int64_t(tokens[first + i]) << 32 | tokens[first + i + shift];
  return keys;
}

/// Leaves go first, since a long text would nest too many destructors.
PrefixTree::~PrefixTree() {
  std::vector<Node *> nodes = listNodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node)
    (*node)->children.clear();
}

std::vector<Node *> PrefixTree::listNodes() {
  std::vector<Node *> nodes{&root};
  for (size_t i = 0; i < nodes.size(); ++i)
    for (auto &child : nodes[i]->children)
      nodes.push_back(child.second.get());
  nodes.erase(nodes.begin());
  return nodes;
}

static Node *findChild(Node *parent, const Text::Keys &keys) {
  auto found = parent->children.find(keys);
  return found == parent->children.end() ? nullptr : found->second.get();
}

static Node *findDeepestWhole(Node *node, const Text &text, int32_t most) {
  while (node->end + kPageSize <= most) {
    Node *child = findChild(node, text.getKeys(node->end, kPageSize));
    if (!child)
      break;
    node = child;
  }
  return node;
}

static Text::Keys getKeysAfter(Node *node, const Text &text, int32_t most) {
  return text.getKeys(node->end, std::clamp(most - node->end, 0, kPageSize));
}

PrefixTree::Match PrefixTree::find(Node *from, const Text &text, int32_t most) {
  Node *whole = findDeepestWhole(from, text, most);
  Match best{whole, nullptr, whole->end};
  Text::Keys keys = getKeysAfter(whole, text, most);
  auto consider = [&](const Children::value_type &child) {
    const Text::Keys &own = child.first;
    auto common =
        std::mismatch(keys.begin(), keys.end(), own.begin(), own.end());
    int32_t length = whole->end + (common.first - keys.begin());
    if (length > best.length)
      best = {whole, child.second.get(), length};
  };
  // In sorted order, the longest common prefix is with a neighbour.
  auto next = whole->children.lower_bound(keys);
  if (next != whole->children.end())
    consider(*next);
  if (next != whole->children.begin())
    consider(*std::prev(next));
  return best;
}

PrefixTree::Match PrefixTree::findWithState(const Text &text, int32_t most) {
  for (Node *whole = findDeepestWhole(&root, text, most); whole;
       whole = whole->parent) {
    for (Text::Keys keys = getKeysAfter(whole, text, most); !keys.empty();
         keys.pop_back())
      if (Node *rest = findChild(whole, keys); rest && rest->state != kNone)
        return {whole, rest, rest->end};
    if (whole->state != kNone)
      return {whole, nullptr, whole->end};
  }
  return {&root, nullptr, 0};
}

void PrefixTree::unlist(Node *node) {
  idleLeaves.erase({node->lastUse, node});
  stateful.erase({node->lastUse, node});
}

void PrefixTree::list(Node *node) {
  if (node != &root && node->users == 0 && node->children.empty())
    idleLeaves.emplace(node->lastUse, node);
  if (node->state != kNone)
    stateful.emplace(node->lastUse, node);
}

void PrefixTree::touch(Node *node) {
  unlist(node);
  node->lastUse = ++now;
  list(node);
}

Node *PrefixTree::insert(Node *parent, Text::Keys keys, int32_t page) {
  int32_t end = parent->end + keys.size();
  auto [place, isNew] = parent->children.try_emplace(std::move(keys));
  if (isNew) {
    place->second = std::make_unique<Node>(Node{parent, place, {}, end, page});
    ++numIdle;
  }
  touch(parent);
  touch(place->second.get());
  return place->second.get();
}

void PrefixTree::setState(Node *node, int32_t state) {
  node->state = state;
  touch(node);
}

void PrefixTree::addUsers(Node *first, Node *last, int32_t count) {
  for (Node *node = last; node != first; node = node->parent) {
    numIdle -= node->users == 0;
    node->users += count;
    numIdle += node->users == 0;
    touch(node);
  }
}

std::unique_ptr<Node> PrefixTree::evictLeaf() {
  Node *leaf = idleLeaves.begin()->second;
  unlist(leaf);
  std::unique_ptr<Node> taken = std::move(leaf->place->second);
  leaf->parent->children.erase(leaf->place);
  list(leaf->parent);
  --numIdle;
  return taken;
}

int32_t PrefixTree::evictState() {
  Node *node = stateful.begin()->second;
  stateful.erase(stateful.begin());
  return std::exchange(node->state, kNone);
}
