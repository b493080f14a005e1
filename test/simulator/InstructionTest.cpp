//===- InstructionTest.cpp - Corner cases of the instruction set ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Bits.h"
#include "Harness.h"

#include <cmath>
#include <set>

using namespace spec::sim;

namespace {

struct Case {
  /// Leaves its result in %r0.
  const char *body;
  uint32_t expected;
};

class InstructionTest : public SimulatorTest {
protected:
  void check(std::initializer_list<Case> cases) {
    spec_sim_set_device("sm_100");
    for (auto [body, expected] : cases) {
      EXPECT_TRUE(
          succeeds(run(concat(body, "st.global.b32 [%out], %r0;"), {1, 1})))
          << body;
      EXPECT_EQ(toHex(out[0]), toHex(expected)) << body;
    }
  }

  /// One element of a product in which A and B have two f16 numbers each, at
  /// k = 0 and k = 8.
  float multiply(uint16_t a0, uint16_t b0, uint16_t a8, uint16_t b8, float c) {
    std::string operands = concat("mov.b32 %r0, ", a0, "; mov.b32 %r1, ", a8,
                                  "; mov.b32 %r2, ", b0, "; mov.b32 %r3, ", b8,
                                  "; mov.b32 %r4, ", bitCast<uint32_t>(c), ";");
    EXPECT_TRUE(succeeds(run(operands + R"(
      mov.b32 %r5, 0; setp.ne.u32 %p0, %thread, 0;
      @%p0 mov.b32 %r0, 0; @%p0 mov.b32 %r1, 0;
      mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r6, %r7, %r8, %r9},
        {%r0, %r5, %r1, %r5}, {%r2, %r3}, {%r4, %r4, %r4, %r4};
      st.global.b32 [%myOut], %r6;)")));
    return bitCast<float>(out[0]);
  }
};

} // namespace

TEST_F(InstructionTest, Integers) {
  check({{"add.sat.s32 %r0, 0x7fffffff, 1;", 0x7fffffff},
         {"mov.b32 %r1, 0x0001ffff; add.s16x2 %r0, %r1, %r1;", 0x0002fffe},
         {"mul.hi.s32 %r0, -2, 3;", 0xffffffff},
         {"mul.hi.u32 %r0, -2, 3;", 2},
         {"rem.s32 %r0, -7, 2;", 0xffffffff},
         {"div.s64 %d0, 0x8000000000000000, -1; mov.b64 {_, %r0}, %d0;",
          0x80000000},
         {"min.relu.s32 %r0, -4, 3;", 0},
         {"dp4a.s32.u32 %r0, 0x02ff, 0x03ff, 1000;", 751}});
}

TEST_F(InstructionTest, Carries) {
  check({{"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 2, 3;", 6},
         {"add.cc.s32 %r1, 0x7fffffff, 1; addc.s32 %r0, 2, 3;", 5},
         {"add.cc.u64 %d0, -1, 1; addc.cc.u64 %d0, -1, 0; addc.u32 %r0, 0, 0;",
          1},
         {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 3;", 1},
         {"sub.cc.u32 %r1, 1, 1; subc.u32 %r0, 5, 3;", 2},
         {"sub.cc.u64 %d0, 0, 1; subc.cc.u64 %d0, 7, 7; subc.u32 %r0, 0, 0;",
          0xffffffff},
         {"sub.cc.u32 %r1, 0, 1; add.cc.u32 %r1, 0, 1; addc.u32 %r0, 2, 3;", 5},
         // (2^32 - 1)^2 + 2^32 - 1 is 2^64 - 2^32.
         {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;",
          0xffffffff},
         {"mad.hi.cc.s32 %r1, -2, 3, 1; madc.lo.cc.u32 %r0, 2, 3, 4;", 11},
         {"mad.hi.cc.u64 %d0, -1, -1, 2; addc.u32 %r0, 0, 0;", 1}});
}

TEST_F(InstructionTest, ACarryIsNoBorrow) {
  for (const char *body : {"sub.cc.u32 %r1, 0, 1; addc.u32 %r0, 2, 3;",
                           "sub.cc.u32 %r1, 1, 0; addc.cc.u32 %r0, 2, 3;",
                           "sub.cc.u32 %r1, 0, 1; madc.lo.u32 %r0, 2, 3, 4;",
                           "add.cc.u32 %r1, -1, 1; subc.u32 %r0, 5, 3;",
                           "mad.lo.cc.u32 %r1, 1, 1, 1; subc.u32 %r0, 5, 3;",
                           R"(add.cc.u32 %r1, 0, 1; setp.eq.u32 %p0, %thread, 7;
                              @%p0 sub.cc.u32 %r1, 0, 1; addc.u32 %r0, 2, 3;)"})
    EXPECT_TRUE(failsWith(run(body), Status::IllegalInstruction,
                          "on which GPUs and the PTX ISA disagree"))
        << body;
}

TEST_F(InstructionTest, Bits) {
  check({{"shl.b32 %r0, 1, 32;", 0},
         {"shr.s32 %r0, -8, 100;", 0xffffffff},
         {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
         {"shf.r.clamp.b32 %r0, 1, 2, 40;", 2},
         {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8071;", 0xff807711},
         {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a},
         {"bfe.s32 %r0, 0x80000000, 28, 8;", 0xfffffff8},
         {"bfe.u32 %r0, -1, 4, 0;", 0},
         {"bfi.b32 %r0, 0xab, -1, 28, 8;", 0xbfffffff},
         {"szext.clamp.s32 %r0, 0x1f, 5;", 0xffffffff},
         {"bmsk.clamp.b32 %r0, 30, 8;", 0xc0000000},
         {"bfind.s32 %r0, -5;", 2},
         {"bfind.shiftamt.u32 %r0, 0;", 0xffffffff},
         {"clz.b64 %r0, 0;", 64}});
}

TEST_F(InstructionTest, Floats) {
  check(
      {{"add.rp.f32 %r0, 1.0, 0f00000001;", 0x3f800001},
       {"add.rm.f32 %r0, 1.0, -1.0;", 0x80000000},
       {"mul.rz.f32 %r0, 1e30, 1e30;", 0x7f7fffff},
       {"mul.ftz.f32 %r0, 0f80800000, 0.5;", 0x80000000},
       {"add.sat.f32 %r0, 0f7fc00000, 1.0;", 0},
       {"sub.f32 %r0, 0f7f800000, 0f7f800000;", 0x7fffffff},
       // The product is a tie, which an addend too small for a double breaks.
       {"fma.rn.f32 %r0, 0f3f800800, 0f3f800800, 1e-30;", 0x3f801001},
       {"fma.rn.f32 %r0, 0f3f800800, 0f3f800800, -1e-30;", 0x3f801000},
       {"mov.b16 %h0, 0x4040; sub.rn.f32.bf16 %r0, %h0, 1.0;", 0x40000000},
       {"mov.b16 %h0, 0x4200; fma.rn.f32.f16 %r0, %h0, %h0, 1.0;", 0x41200000},
       {"max.f32 %r0, 0f7fc00000, 2.0;", 0x40000000},
       {"max.NaN.f32 %r0, 0f7fc00000, 2.0;", 0x7fffffff},
       {"min.f32 %r0, 0.0, -0.0;", 0x80000000},
       {"max.f32 %r0, 1.0, 0.5, 2.0;", 0x40000000},
       {"ex2.approx.f32 %r0, -130.0;", 0x00080000},
       {"ex2.approx.ftz.f32 %r0, -130.0;", 0},
       {"div.approx.f32 %r0, 1e38, 1e38;", 0},
       {"mov.b64 %d0, {1, 0x40400000}; mul.rn.f32x2 %d0, %d0, %d0; mov.b64 "
        "{_, %r0}, %d0;",
        0x41100000},
       {"setp.ltu.f32 %p0, 0f7fc00000, 1.0; selp.b32 %r0, 1, 0, %p0;", 1},
       {"setp.ne.f32 %p0, 0f7fc00000, 1.0; selp.b32 %r0, 1, 0, %p0;", 0},
       {"mov.b32 %r1, 0x3c000000; mov.b32 %r2, 0; setp.gt.f16x2 %p0|%p1, "
        "%r1, %r2;"
        "selp.b32 %r0, 2, 0, %p1; @%p0 add.u32 %r0, %r0, 1;",
        2}});
}

TEST_F(InstructionTest, Conversions) {
  check({{"cvt.s32.s8 %r0, 0x180;", 0xffffff80},
         {"cvt.sat.u8.s32 %r0, 300;", 255},
         {"cvt.rni.s32.f32 %r0, 2.5;", 2},
         {"cvt.rmi.s32.f32 %r0, -1e20;", 0x80000000},
         {"cvt.rzi.s32.f32 %r0, 0f7fc00000;", 0},
         {"cvt.rz.f32.u32 %r0, -1;", 0x4f7fffff},
         {"cvt.rn.f16x2.f32 %r0, 65520.0, 65519.0;", 0x7c007bff},
         {"cvt.rn.f16x2.f32 %r0, 0f33000000, 0f33000001;", 0x00000001},
         {"cvt.rn.relu.satfinite.f16x2.f32 %r0, -1.0, 1e9;", 0x00007bff},
         {"cvt.rn.bf16x2.f32 %r0, 0f3f808000, 0f3f818000;", 0x3f803f82},
         {"mov.b16 %h0, 0x8001; cvt.f32.f16 %r0, %h0;", 0xb3800000}});
}

TEST_F(InstructionTest, MemoryForms) {
  check(
      {{"st.shared.b32 [tile], 0x80ff; ld.shared.s8 %r0, [tile+1];",
        0xffffff80},
       {"add.u64 %d0, %in, 31; and.b64 %d0, %d0, -32; "
        "ld.global.nc.v8.b32 {%r1, _, _, _, _, _, _, %r2}, [%d0]; sub.u32 %r0, "
        "%r2, %r1;",
        7},
       {"st.shared.b32 [tile], 3; atom.shared.cas.b32 %r1, [tile], 3, 9;"
        "atom.shared.cas.b32 %r1, [tile], 3, 5; atom.shared.dec.u32 %r0, "
        "[tile], 4;",
        9},
       {"st.shared.f32 [tile], 1.5; red.shared.add.f32 [tile], 0.5; "
        "ld.shared.f32 %r0, [tile];",
        0x40000000},
       {"cp.async.cg.shared.global [tile], [%in+16], 16, 5; cp.async.wait_all;"
        "ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [tile]; mad.lo.u32 %r0, %r0, "
        "%r1, %r2;",
        20}});
}

TEST_F(InstructionTest, TensorCoresTruncate) {
  constexpr uint16_t one = 0x3c00, oneAndAHalf = 0x3e00, minusOne = 0xbc00;
  constexpr uint16_t twoToMinus12 = 0x0c00, twoToMinus13 = 0x0800;
  // The sum is cut off, where rounding to nearest would go up.
  EXPECT_EQ(multiply(one, one, 0, 0, 0x1.8p-24f), 1.0f);
  // An H100 keeps 2 bits below those of the largest term, and an A100 one.
  EXPECT_EQ(multiply(one, one, twoToMinus12, twoToMinus13, -1), 0x1p-25f);
  EXPECT_EQ(multiply(one, one, minusOne, one, 0x1p-26f), 0.0f);
  // 1.5 * 1.5 is aligned by the exponent 0, not 1.
  EXPECT_EQ(multiply(oneAndAHalf, oneAndAHalf, oneAndAHalf | 0x8000,
                     oneAndAHalf, 0x1p-25f),
            0x1p-25f);
  spec_sim_set_device("sm_80");
  EXPECT_EQ(multiply(one, one, minusOne, one, 0x1p-25f), 0.0f);
  // An A100 adds 8 products at a time, so here the ones cancel first.
  EXPECT_EQ(multiply(one, one, twoToMinus13, twoToMinus13, -1), 0x1p-26f);
}

TEST_F(InstructionTest, IntegerProductsWrapAndSpreadPoison) {
  constexpr std::string_view product = R"(
    mov.b32 %r1, -1; mov.b32 %r2, 0x80000000;
    mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%r3, %r4, %r5, %r6},
      {%r1, %r1, %r1, %r0}, {%r1, %r1}, {%r2, %r2, %r2, %r2};
    st.global.b32 [%myOut], %r3;)";
  // %r0 is undefined. It is part of rows 8 to 15, whose sums are %r5 and %r6.
  ASSERT_TRUE(succeeds(run(product)));
  EXPECT_EQ(out[31], 0x80000000u - 32 * 255);
  EXPECT_TRUE(failsWith(run(concat(product, "st.global.b32 [%myOut], %r5;")),
                        Status::LaunchFailed, "poison"));
}

TEST_F(InstructionTest, PerturbationStaysWithinTheDocumentedError) {
  constexpr std::string_view body = R"(
    cvt.rn.f32.u32 %r0, %thread; mul.f32 %r0, %r0, -0.03125;
    ex2.approx.ftz.f32 %r0, %r0; st.global.f32 [%myOut], %r0;)";
  ASSERT_TRUE(succeeds(run(body, {1, 1024})));
  std::vector<uint32_t> exact = out;
  spec_sim_set_perturbation(5);
  ASSERT_TRUE(succeeds(run(body, {1, 1024})));
  EXPECT_NE(out, exact);
  EXPECT_EQ(bitCast<float>(out[0]), 1.0f);
  for (int index = 0; index < 1024; ++index) {
    double expected = std::exp2(index * -0.03125);
    EXPECT_NEAR(bitCast<float>(out[index]), expected,
                std::ldexp(2.0, std::ilogb(expected) - 23));
  }
}

TEST_F(InstructionTest, LanesMeetAgainAfterABranchOutOfLine) {
  ASSERT_TRUE(succeeds(run(R"(
    setp.lt.u32 %p0, %thread, 7; @%p0 bra aside;
    join: activemask.b32 %r0; st.global.b32 [%myOut], %r0; ret;
    aside: add.u32 %r1, %thread, 1; bra join;)")));
  EXPECT_EQ(out[0], allLanes);
  EXPECT_EQ(out[31], allLanes);
}

TEST_F(InstructionTest, WarpBarriersMeetAcrossBranches) {
  ASSERT_TRUE(succeeds(run(R"(
    setp.ne.u32 %p0, %thread, 9; @%p0 bra reader;
    st.shared.b32 [tile], 42; bar.warp.sync -1; ret;
    reader: bar.warp.sync -1; ld.shared.b32 %r0, [tile]; st.global.b32 [%myOut], %r0;)")));
  EXPECT_EQ(out[0], 42u);
}

TEST_F(InstructionTest, TheSeedOrdersBlocksAndWarps) {
  ASSERT_TRUE(succeeds(load(makeModule(R"(
    mov.u32 %r0, %laneid; setp.ne.u32 %p0, %r0, 0; @%p0 ret;
    atom.global.add.u32 %r0, [%in], 1; mad.wide.u32 %d0, %r0, 4, %out;
    mad.lo.u32 %r1, %block, 1000, %thread; st.global.b32 [%d0], %r1;)"))));
  std::vector<uint64_t> arguments = {declare("ticket", in),
                                     declare("out", out)};
  auto getOrder = [&](uint64_t seed) {
    spec_sim_set_seed(seed);
    in[0] = 0;
    EXPECT_TRUE(succeeds(launch({4, 128}, arguments)));
    return std::vector<uint32_t>(out.begin(), out.begin() + 16);
  };
  std::set<uint32_t> firstBlocks, firstWarps;
  for (uint64_t seed = 0; seed < 32; ++seed) {
    std::vector<uint32_t> order = getOrder(seed);
    EXPECT_EQ(order, getOrder(seed));
    EXPECT_EQ(std::set<uint32_t>(order.begin(), order.end()).size(), 16u);
    firstBlocks.insert(order[0] / 1000);
    firstWarps.insert(order[0] % 1000);
  }
  EXPECT_EQ(firstBlocks.size(), 4u);
  EXPECT_EQ(firstWarps.size(), 4u);
}
