//===- MemoryTest.cpp - Declared tensors and the counters -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Harness.h"

#include <set>
#include <sys/mman.h>

using namespace spec::sim;

using MemoryTest = SimulatorTest;

TEST_F(MemoryTest, ExactlyTheElementsOfAViewAreAccessible) {
  ASSERT_TRUE(succeeds(load(makeModule("ld.global.b32 %r0, [%in];"))));
  const int64_t strideChoices[] = {-29, -7, -1, 0, 1, 2, 5, 6, 31};
  const int64_t shape[] = {3, 2, 4};
  constexpr int origin = 150;
  for (int choice = 0; choice < 9 * 9 * 9; choice += 5) {
    const int64_t strides[] = {strideChoices[choice % 9],
                               strideChoices[choice / 9 % 9],
                               strideChoices[choice / 81]};
    std::set<int64_t> elements;
    for (int index = 0; index < 24; ++index)
      elements.insert(origin + index / 8 * strides[0] +
                      index / 4 % 2 * strides[1] + index % 4 * strides[2]);

    spec_sim_clear_tensors();
    spec_sim_tensor view = {"view", &in[origin], 4, 3, 0, shape, strides};
    ASSERT_EQ(spec_sim_declare_tensor(&view), 0);
    for (int64_t index = std::max<int64_t>(*elements.begin() - 2, 0);
         index <= *elements.rbegin() + 2; ++index)
      ASSERT_EQ(launch({1, 1}, {reinterpret_cast<uintptr_t>(&in[index]), 0}),
                elements.count(index) ? Status::Success
                                      : Status::IllegalAddress)
          << "choice " << choice << ", index " << index;
  }
}

TEST_F(MemoryTest, RowsMayLieGigabytesApart) {
  constexpr int64_t stride = int64_t(5) << 28;
  constexpr size_t bytes = 4 * (stride + 32);
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  auto *rows = static_cast<uint32_t *>(memory);
  const int64_t shape[] = {2, 32}, strides[] = {stride, 1};
  spec_sim_tensor tensor = {
      "rows", rows,   4, 2, SPEC_SIM_WRITABLE | SPEC_SIM_POISONED,
      shape,  strides};
  ASSERT_EQ(spec_sim_declare_tensor(&tensor), 0);
  ASSERT_TRUE(succeeds(load(makeModule("st.global.b32 [%myOut], %thread;"))));
  EXPECT_TRUE(
      succeeds(launch({}, {0, reinterpret_cast<uintptr_t>(rows + stride)})));
  EXPECT_EQ(rows[stride + 31], 31u);
  EXPECT_TRUE(failsWith(launch({}, {0, reinterpret_cast<uintptr_t>(rows + 1)}),
                        Status::IllegalAddress, "in a gap"));
  munmap(memory, bytes);
}

TEST_F(MemoryTest, RacesAreAllowedTensorByTensor) {
  // Every thread stores the same value, and reads it back without a barrier.
  ASSERT_TRUE(succeeds(load(makeModule(R"(
      st.global.b32 [%in], 7; ld.global.b32 %r0, [%in];
      st.global.b32 [%myOut], %r0;)"))));
  uint64_t racy = declare("racy", in, SPEC_SIM_WRITABLE | SPEC_SIM_ALLOW_RACES);
  std::vector<uint32_t> other(1);
  uint64_t checked = declare("checked", other), result = declare("out", out);
  ASSERT_TRUE(succeeds(launch({1, 64}, {racy, result})));
  EXPECT_EQ(out[63], 7u);
  EXPECT_TRUE(failsWith(launch({1, 64}, {checked, result}),
                        Status::LaunchFailed, "'checked' (4 bytes) races"));
}

TEST_F(MemoryTest, PoisonPersistsUntilTheTensorsAreCleared) {
  constexpr uint32_t scratch = SPEC_SIM_WRITABLE | SPEC_SIM_POISONED;
  std::vector<uint32_t> workspace(64);
  ASSERT_TRUE(succeeds(load(
      makeModule("ld.global.b32 %r0, [%myIn]; st.global.b32 [%myOut], %r0;"))));
  std::vector<uint64_t> drain = {declare("workspace", workspace, scratch),
                                 declare("out", out)};
  ASSERT_TRUE(succeeds(launch({}, {declare("in", in, 0), drain[0]})));
  EXPECT_TRUE(succeeds(launch({}, drain)));
  EXPECT_TRUE(failsWith(launch({1, 33}, drain), Status::LaunchFailed,
                        "thread (32, 0, 0): poison"));

  spec_sim_clear_tensors();
  EXPECT_EQ(launch({}, drain), Status::IllegalAddress);
  drain = {declare("workspace", workspace, scratch), declare("out", out)};
  EXPECT_TRUE(failsWith(launch({}, drain), Status::LaunchFailed, "poison"));
}

TEST_F(MemoryTest, RefusesInvalidTensors) {
  const int64_t negative = -1, huge = INT64_MAX, two = 2;
  const spec_sim_tensor tensors[] = {
      {"bad", in.data(), 0, 0, 0, nullptr, nullptr},
      {"bad", in.data(), 4, 1, 0, nullptr, nullptr},
      {"bad", in.data(), 4, 1, 0, &negative, nullptr},
      {"bad", in.data(), 4, 1, 0, &two, &huge},
      {"bad", in.data(), 4, 1, 8, &two, nullptr},
      {"bad", nullptr, 4, 1, 0, &two, nullptr}};
  for (const spec_sim_tensor &tensor : tensors)
    EXPECT_TRUE(failsWith(Status(spec_sim_declare_tensor(&tensor)),
                          Status::InvalidValue, "tensor 'bad'"));
}

TEST_F(MemoryTest, CountsBytesAndSectors) {
  struct Pattern {
    int stride;
    uint64_t bytes, sectors;
  };
  for (auto [stride, bytes, sectors] : {Pattern{4, 128, 4},
                                        {8, 128, 8},
                                        {64, 128, 32},
                                        {0, 4, 1},
                                        {-4, 128, 5}}) {
    spec_sim_reset_counters();
    ASSERT_TRUE(
        succeeds(run(concat("add.u64 %d0, %in, 160; and.b64 %d0, %d0, -32;"
                            "mad.wide.s32 %d0, %thread, ",
                            stride,
                            ", %d0; ld.global.b32 %r0, [%d0];"
                            "st.global.b16 [%myOut], %r0;"))));
    spec_sim_traffic total = getCounters().global, ofInput;
    spec_sim_get_tensor_traffic("in", &ofInput);
    EXPECT_EQ(total.bytes_read, bytes);
    EXPECT_EQ(total.sectors_read, sectors);
    EXPECT_EQ(total.bytes_written, 64u);
    EXPECT_EQ(ofInput.bytes_read, bytes);
    EXPECT_EQ(ofInput.bytes_written, 0u);
  }
}

TEST_F(MemoryTest, CountsBankConflicts) {
  struct Pattern {
    const char *load;
    int stride;
    uint64_t conflicts;
  };
  constexpr const char *word = "ld.shared.b32 %r1";
  constexpr const char *vector = "ld.shared.v2.b64 {%d0, %d1}";
  constexpr const char *matrix =
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r1, %r2, %r3, %r4}";
  const Pattern patterns[] = {{word, 4, 0},
                              {word, 0, 0},
                              {word, 8, 1},
                              {word, 128, 31},
                              {word, 132, 0},
                              {"ld.shared.b16 %h0", 2, 0},
                              {"ld.shared.b64 %d0", 8, 0},
                              {vector, 16, 0},
                              {vector, 32, 4},
                              {matrix, 128, 28},
                              {matrix, 80, 0}};
  for (auto [access, stride, conflicts] : patterns) {
    spec_sim_reset_counters();
    ASSERT_TRUE(
        succeeds(run(concat("mov.u32 %r0, tile; mad.lo.u32 %r0, %thread, ",
                            stride, ", %r0;", access, ", [%r0];"))));
    EXPECT_EQ(getCounters().bank_conflicts, conflicts)
        << access << " by " << stride;
  }
}

TEST_F(MemoryTest, CountsLaunchesBlocksAndBarriers) {
  ASSERT_TRUE(succeeds(run("bar.sync 0; bar.sync 0;", {3, 96})));
  ASSERT_TRUE(succeeds(run("", {2, 32})));
  ASSERT_EQ(run("trap;"), Status::LaunchFailed);
  spec_sim_counters counters = getCounters();
  EXPECT_EQ(counters.launches, 2u);
  EXPECT_EQ(counters.blocks, 5u);
  EXPECT_EQ(counters.barriers, 6u);
  // Every kernel has 9 instructions besides its body.
  EXPECT_EQ(counters.instructions, 9 * 11 + 2 * 9u);
}
