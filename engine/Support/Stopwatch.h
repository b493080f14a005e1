//===- Stopwatch.h - Says where a step's time goes ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SUPPORT_STOPWATCH_H
#define SPEC_ENGINE_SUPPORT_STOPWATCH_H

#include <array>
#include <chrono>
#include <functional>
#include <utility>

namespace spec::engine {

enum Phase { Prompt, Schedule, Draft, Verify, Accept, Wait, Host, Stream };
constexpr int kNumPhases = Stream + 1;
using Seconds = std::array<double, kNumPhases>;

class Stopwatch {
public:
  using Clock = std::function<double()>;

  explicit Stopwatch(Clock given) : clock(given ? std::move(given) : now) {}

  static double now() {
    auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(time).count();
  }

  void restart() {
    seconds = {};
    last = clock();
  }

  /// Gives the time since the last lap to `phase`, and returns it.
  double lap(Phase phase) {
    double before = std::exchange(last, clock());
    seconds[phase] += last - before;
    return last - before;
  }

  const Seconds &getSeconds() const { return seconds; }

private:
  Clock clock;
  double last = 0;
  Seconds seconds = {};
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SUPPORT_STOPWATCH_H
