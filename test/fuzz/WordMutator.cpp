//===- WordMutator.cpp - Mutates text a word at a time --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Changing bytes seldom gets past a lexer. So most mutations put a word in the
// place of another of its kind, or an extreme number in the place of a number.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static constexpr std::string_view kNumbers[] = {"0",
                                                "1",
                                                "2",
                                                "3",
                                                "-1",
                                                "31",
                                                "33",
                                                "257",
                                                "1025",
                                                "65536",
                                                "1073741824",
                                                "2147483647",
                                                "2147483648",
                                                "4294967296",
                                                "4611686018427387904",
                                                "9223372036854775807",
                                                "-9223372036854775808",
                                                "18446744073709551615",
                                                "?",
                                                "1e308",
                                                "1e-320"};

/// Words of earlier inputs, which this one may lack.
static std::vector<std::string> remembered;
static constexpr size_t kMaxRemembered = 4096;

namespace {
struct Word {
  size_t start, size;
};
} // namespace

/// Splits `tensor<4x8xf32>` into its name, its sizes and its element type.
static std::vector<Word> findWords(std::string_view text) {
  auto at = [&](size_t i) { return i < text.size() ? uint8_t(text[i]) : 0; };
  std::vector<Word> words;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    end = start + 1;
    if (std::isdigit(at(start)) || at(start) == '?') {
      while (std::isdigit(at(end)))
        ++end;
      words.push_back({start, end - start});
      end += at(end) == 'x';
    } else if (std::isalpha(at(start)) || at(start) == '%' ||
               at(start) == '!') {
      while (std::isalnum(at(end)) || at(end) == '_')
        ++end;
      words.push_back({start, end - start});
    }
  }
  return words;
}

/// Returns the character that marks the word's kind, or 0 for a number.
static char getKind(std::string_view word) {
  if (std::isdigit(uint8_t(word.front())) || word.front() == '?')
    return 0;
  if (!std::isalpha(uint8_t(word.front())))
    return word.front();
  bool isType = word.size() <= 4 && std::isdigit(uint8_t(word.back()));
  return isType ? 't' : 'n';
}

static void replaceWord(std::string &text, std::minstd_rand &random) {
  std::vector<Word> words = findWords(text);
  if (words.empty())
    return;
  auto pick = [&](const auto &items) {
    return items[random() % std::size(items)];
  };
  auto spell = [&](Word word) { return text.substr(word.start, word.size); };
  Word chosen = pick(words);
  std::string old = spell(chosen), replacement(pick(kNumbers));
  if (remembered.size() < kMaxRemembered)
    remembered.push_back(old);
  else
    remembered[random() % kMaxRemembered] = old;

  constexpr int kTries = 32;
  for (int i = 0; i < kTries && getKind(old); ++i) {
    replacement = random() % 2 ? spell(pick(words)) : pick(remembered);
    if (getKind(replacement) == getKind(old))
      break;
  }
  // A type or a size is often right only if all its mentions agree.
  bool isEverywhere = random() % 2;
  for (auto word = words.rbegin(); word != words.rend(); ++word)
    if (isEverywhere ? spell(*word) == old : word->start == chosen.start)
      text.replace(word->start, word->size, replacement);
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  std::string text(data, data + size);
  if (random() % 4 != 0) {
    replaceWord(text, random);
    if (text.size() <= room &&
        !std::equal(text.begin(), text.end(), reinterpret_cast<char *>(data),
                    reinterpret_cast<char *>(data) + size))
      return std::copy(text.begin(), text.end(), data) - data;
  }
  return LLVMFuzzerMutate(data, size, room);
}
