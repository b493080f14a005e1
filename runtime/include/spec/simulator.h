//===- simulator.h - Extensions of the PTX simulator --------------*- C -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// libspec_simulator.so stands in for libcuda.so.1. Beside the driver API it
// exports these functions, which have no counterpart on hardware. All are safe
// to call from any thread, and none needs cuInit. Those that return an int
// return a CUresult: 0 on success, or else see spec_sim_last_error.
//
// A kernel may touch memory from cuMemAlloc, its module's variables, and the
// tensors that the calling thread has declared. A launch is synchronous, and
// returns its own error, which leaves later launches unaffected:
//
//   INVALID_PTX          The text is malformed, is for a newer device, or has
//                        an instruction that tools/simulator/Instructions
//                        lacks. A cubin gets NO_BINARY_FOR_GPU.
//   INVALID_VALUE        The grid, block or shared memory exceeds a limit.
//   ILLEGAL_ADDRESS      An access leaves its tensor, falls in the gap of a
//                        strided view, or writes an input.
//   MISALIGNED_ADDRESS   An address is no multiple of the access's size.
//   LAUNCH_FAILED        There is a race, or poison reaches global memory, an
//                        address, an atomic, a member mask or a guard.
//   ILLEGAL_INSTRUCTION  A block's threads wait at different barriers, a warp's
//                        member masks disagree, or a borrow is read as a carry.
//   LAUNCH_TIMEOUT       A block exceeds the bound on its instructions. Blocks
//                        run in turn, so one that waits for a later one does.
//
// *Poison* is an undefined bit. Registers, shared and local memory and new
// allocations start as poison. It is traced through each instruction, so poison
// that is dropped does no harm. cuMemcpyDtoH copies it as 0xff.
//
// Two threads *race* if they touch a byte, one of them writes, and nothing
// orders them. Lanes are ordered by bar.warp.sync or a block's barrier, and
// blocks by a release and an acquire of one flag at .gpu or .sys scope. A chain
// through two flags is reported as a race. Two reads are remembered for each
// byte, so a race with a third reader can be missed.
//
// Launches on a stream from cuStreamCreate can be captured and replayed.
// Waiting, copying, allocating, freeing or a default stream breaks a capture.
//
// The PTX runs as written. ptxas may fuse a mul and an add, run out of
// registers, or refuse a modifier that is accepted here. Approximate
// instructions are rounded correctly, so their last bits differ from a GPU's.
//
//===----------------------------------------------------------------------===//

#ifndef SPEC_SIMULATOR_H
#define SPEC_SIMULATOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

//===----------------------------------------------------------------------===//
// Host memory
//===----------------------------------------------------------------------===//

/// Kernels may store to the tensor.
#define SPEC_SIM_WRITABLE 1u
/// The tensor holds nothing yet: a byte is poison until a kernel stores to it.
#define SPEC_SIM_POISONED 2u
/// Races on the tensor are not reported: for a kernel with a known race.
#define SPEC_SIM_ALLOW_RACES 4u

/// A strided view of host memory.
typedef struct spec_sim_tensor {
  /// Names the tensor in messages and in spec_sim_get_tensor_traffic.
  const char *name;
  /// The address of the element whose indices are all zero.
  const void *data;
  /// In bytes.
  int64_t element_size;
  int32_t rank;
  /// A combination of the flags above.
  uint32_t flags;
  const int64_t *shape;
  /// In elements; may be zero or negative. Null means row-major and dense.
  const int64_t *strides;
} spec_sim_tensor;

/// Lets the calling thread's following launches access the elements of
/// `tensor`, and nothing in the gaps between them. The description is copied.
/// Tensors may overlap: an access is valid if one of them permits it.
int spec_sim_declare_tensor(const spec_sim_tensor *tensor);

/// Forgets the calling thread's tensors, and which of their bytes are poison.
void spec_sim_clear_tensors(void);

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

/// Describes the calling thread's latest failed call; empty if none has failed.
/// The text is valid until the thread's next failure.
const char *spec_sim_last_error(void);

//===----------------------------------------------------------------------===//
// Counters
//===----------------------------------------------------------------------===//

/// Traffic to global memory. There is no cache: each warp instruction counts
/// the distinct bytes and the distinct 32-byte sectors that its lanes touch.
typedef struct spec_sim_traffic {
  uint64_t bytes_read;
  uint64_t bytes_written;
  uint64_t sectors_read;
  uint64_t sectors_written;
} spec_sim_traffic;

/// Totals over the successful launches of all threads.
typedef struct spec_sim_counters {
  uint64_t launches;
  uint64_t blocks;
  /// Instructions, each counted once per warp.
  uint64_t instructions;
  spec_sim_traffic global;
  /// Passes through shared memory beyond those of conflict-free accesses.
  uint64_t bank_conflicts;
  /// Completed barriers, each counted once per block.
  uint64_t barriers;
  /// `mma` instructions, each counted once per warp.
  uint64_t mma;
} spec_sim_counters;

void spec_sim_get_counters(spec_sim_counters *counters);

/// Gives the share of `global` that went to tensors called `name`. It outlives
/// spec_sim_clear_tensors, and is zero for a name that no kernel has touched.
void spec_sim_get_tensor_traffic(const char *name, spec_sim_traffic *traffic);

/// Zeroes the counters and the traffic of every tensor.
void spec_sim_reset_counters(void);

//===----------------------------------------------------------------------===//
// Settings, which are shared by all threads
//===----------------------------------------------------------------------===//

/// Chooses the order of blocks and warps; 0 runs them in ascending order.
/// Default: $SPEC_SIM_SEED, or 0.
void spec_sim_set_seed(uint64_t seed);

/// Unless `seed` is 0, moves the results of approximate instructions within
/// their documented error. Equal inputs still give equal results.
/// Default: $SPEC_SIM_PERTURB, or 0.
void spec_sim_set_perturbation(uint64_t seed);

/// Chooses the device: "sm_80", "sm_86", "sm_89", "sm_90", "sm_100" or
/// "sm_120". Default: $SPEC_SIM_DEVICE, or "sm_90".
int spec_sim_set_device(const char *name);

/// Bounds the warp instructions that one block may execute.
/// Default: $SPEC_SIM_MAX_STEPS, or 100,000,000.
void spec_sim_set_max_steps(uint64_t steps);

#pragma GCC visibility pop

#ifdef __cplusplus
} // extern "C"
#endif

#endif // SPEC_SIMULATOR_H
