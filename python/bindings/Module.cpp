//===- Module.cpp - The runtime, for Python -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Module.h"

#include "cuda/driver.h"
#include "spec/depth_table.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace spec;

static nb::dict getSimulatorCounts() {
  const spec_driver *simulator = spec_get_driver(/*simulated=*/true);
  if (simulator->failure[0])
    raiseError(PyExc_RuntimeError, simulator->failure);
  spec_sim_counters counters;
  simulator->sim_get_counters(&counters);
  nb::dict counts;
  counts["launches"] = counters.launches;
  counts["blocks"] = counters.blocks;
  counts["bytes_read"] = counters.global.bytes_read;
  counts["bytes_written"] = counters.global.bytes_written;
  counts["sectors_read"] = counters.global.sectors_read;
  counts["sectors_written"] = counters.global.sectors_written;
  counts["bank_conflicts"] = counters.bank_conflicts;
  counts["barriers"] = counters.barriers;
  counts["mma"] = counters.mma;
  return counts;
}

NB_MODULE(_native, m) {
  // A model that lives until exit keeps its launches, which is no leak.
  nb::set_leak_warnings(false);

  defineErrors(m);
  defineTensors(m);
  defineNumPyViews(m);
  defineLibrary(m);
  defineBoundCall(m);
  defineEngine(m);

  m.def("device_target", [](int kind, int index) {
    char name[32];
    check(spec_device_target(toDevice(kind, index), name, sizeof(name)));
    return std::string(name);
  });
  m.def("depth_for_batch",
        [](const std::vector<std::array<int64_t, 3>> &entries, int64_t batch) {
          std::vector<spec_depth_range> ranges;
          ranges.reserve(entries.size());
          for (auto [first, last, depth] : entries)
            ranges.push_back({first, last, depth});
          int64_t depth = 0;
          check(spec_depth_for_batch(ranges.data(), ranges.size(), batch,
                                     &depth));
          return depth;
        });
  m.def("simulator_counts", getSimulatorCounts);
}
