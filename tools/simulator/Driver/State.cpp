//===- State.cpp - What lasts from one call to the next -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/State.h"

#include <mutex>

using namespace spec::sim;

ThreadState &ThreadState::get() {
  static thread_local ThreadState state;
  return state;
}

Status spec::sim::enter(const EntryBody &body) {
  auto report = [](Status status, const std::exception &error) {
    ThreadState::get().lastError = error.what();
    return status;
  };
  try {
    static std::mutex mutex;
    std::scoped_lock lock(mutex);
    // Never destroyed: callers unload modules from their own destructors.
    static auto *process = new ProcessState();
    body(*process);
    return Status::Success;
  } catch (const Error &error) {
    return report(error.status, error);
  } catch (const std::bad_alloc &error) {
    return report(Status::OutOfMemory, error);
  } catch (const std::exception &error) {
    return report(Status::Unknown, error);
  }
}

Status spec::sim::enterInitialized(const EntryBody &body) {
  return enter([&](ProcessState &process) {
    if (!process.isInitialized)
      fail(Status::NotInitialized, "cuInit has not been called");
    body(process);
  });
}

Status spec::sim::enterContext(const EntryBody &body) {
  return enterInitialized([&](ProcessState &process) {
    if (!ThreadState::get().contextDepth)
      fail(Status::InvalidContext, "the thread has no current context");
    if (!process.context.references)
      fail(Status::InvalidContext, "the current context has been released");
    body(process);
  });
}
