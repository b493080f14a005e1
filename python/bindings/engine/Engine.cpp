//===- Engine.cpp - The engine, for Python --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Engine.h"

#include "../Library.h"
#include "Callbacks.h"
#include "Export/Export.h"
#include "Support/Error.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

using namespace spec;
using namespace spec::engine;
using namespace nb::literals;

static engine::Tensor toTensor(const DLTensor &view) {
  engine::Tensor tensor(static_cast<char *>(view.data), view.dtype,
                        {view.shape, view.shape + view.ndim});
  std::copy_n(view.strides, view.ndim, tensor.strides);
  return view.ndim ? tensor
                   : engine::Tensor::scalar(*static_cast<float *>(view.data));
}

/// The loader keeps the weights, and the libraries that `load` gives.
static Resources gatherResources(const std::string &recipe, int kind, int index,
                                 const nb::dict &target, const nb::dict &draft,
                                 nb::handle lender, const nb::callable &load) {
  nb::list kept;
  auto read = [&](const nb::dict &named) {
    nb::object owner = nb::type<Tensors>()(named, lender);
    kept.append(owner);
    NamedTensors tensors;
    for (nb::handle name : named.keys()) {
      const DLTensor &view = nb::cast<Tensors &>(owner)[tensors.size()];
      tensors[nb::cast<std::string>(name)] = toTensor(view);
    }
    return tensors;
  };
  return {Recipe::parse(recipe), toDevice(kind, index), read(target),
          read(draft),
          [load = share(load), kept = share(kept)](const std::string &name,
                                                   int32_t size) {
            nb::gil_scoped_acquire locked;
            nb::object library = (*load)(name, size);
            kept->attr("append")(library);
            return nb::cast<Library &>(library).get();
          }};
}

static void makeEngine(Engine *self, const Resources &resources,
                       const nb::object &host, const Shape &shape,
                       const std::vector<std::array<int64_t, 3>> &depths,
                       bool assumesCosts, int32_t maxBatch,
                       std::optional<size_t> cacheBytes, bool isOneBatch,
                       bool isInStep, std::shared_ptr<Cache> targetCache,
                       std::shared_ptr<Cache> draftCache,
                       std::shared_ptr<Costs> costs) {
  auto ranges = collect(depths, [](const auto &own) {
    return spec_depth_range{own[0], own[1], own[2]};
  });
  new (self) Engine(
      resources,
      {shape, ranges, assumesCosts, maxBatch, cacheBytes, isOneBatch, isInStep},
      wrapCallbacks(host, shape),
      {std::move(targetCache), std::move(draftCache), std::move(costs)});
}

using SamplingFields =
    std::tuple<float, float, float, float, int32_t, float, float, float>;

static void submit(Engine &self, int64_t id, std::vector<int32_t> prompt,
                   int32_t maxNewTokens, const SamplingFields &fields,
                   uint64_t seed, std::vector<int32_t> stopTokens,
                   bool logprobs, int32_t topLogprobs,
                   const nb::object &fillMasks, std::vector<int32_t> source) {
  auto sampling =
      std::apply([](auto... own) { return spec_sampling{own...}; }, fields);
  Request request{id,      std::move(prompt),     maxNewTokens, sampling,
                  seed,    std::move(stopTokens), logprobs,     topLogprobs,
                  nullptr, std::move(source)};
  if (!fillMasks.is_none())
    request.fillMasks = [fill = share(fillMasks),
                         words = self.countMaskWords()](
                            const std::vector<int32_t> &drafts,
                            uint32_t *masks) {
      nb::gil_scoped_acquire locked;
      nb::ndarray<nb::numpy, int32_t> rows(masks, {drafts.size() + 1, words});
      (*fill)(drafts, nb::cast(rows, nb::rv_policy::reference));
    };
  self.submit(std::move(request));
}

static std::vector<Emission> runStep(Engine &self) {
  spec_threads threads = chooseThreads();
  self.setThreads(&threads);
  nb::gil_scoped_release unlocked;
  double before = self.getStep().getKernelSeconds();
  std::vector<Emission> emissions = self.run();
  addKernelSeconds(self.getStep().getKernelSeconds() - before);
  return emissions;
}

static nb::dict describeStatistics(const Engine &self) {
  Statistics own = self.getStatistics();
  nb::dict fields;
  fields["steps"] = own.steps;
  fields["tokens"] = own.tokens;
  fields["drafted"] = own.drafted;
  fields["accepted"] = own.accepted;
  fields["passes"] = own.passes;
  fields["drafted_by_position"] = own.draftedByPosition;
  fields["accepted_by_position"] = own.acceptedByPosition;
  fields["prompt_pass_tokens"] = own.promptPassTokens;
  fields["flops"] = own.flops;
  fields["plain_flops"] = own.plainFlops;
  fields["bytes_read"] = own.bytesRead;
  fields["seconds"] = own.seconds;
  fields["prompt_tokens"] = own.promptTokens;
  fields["cached_tokens"] = own.cachedTokens;
  fields["preemptions"] = own.preemptions;
  fields["running"] = own.running;
  fields["waiting"] = own.waiting;
  fields["cache_usage"] = own.cacheUsage;
  return fields;
}

static void defineValues(nb::module_ &m) {
  nb::class_<Shape>(m, "Shape")
      .def(nb::init<const std::vector<int32_t> &, int32_t>())
      .def_ro("parents", &Shape::parents)
      .def_ro("depths", &Shape::depths)
      .def_prop_ro("depth", &Shape::getDepth)
      .def_prop_ro("is_tree", &Shape::isTree)
      .def("path_to", &Shape::getPathTo);
  nb::class_<Emission>(m, "Emission")
      .def_ro("id", &Emission::id)
      .def_ro("tokens", &Emission::tokens)
      .def_ro("accepted", &Emission::accepted)
      .def_ro("logprobs", &Emission::logprobs)
      .def_ro("top_tokens", &Emission::topTokens)
      .def_ro("top_logprobs", &Emission::topLogprobs)
      .def_ro("cached_tokens", &Emission::cachedTokens)
      .def_ro("is_last", &Emission::isLast)
      .def_prop_ro("finished",
                   [](const Emission &own) -> int { return own.finished; })
      .def_prop_ro("status",
                   [](const Emission &own) -> int { return own.status; });
  nb::class_<Cache>(m, "Cache").doc() = "A model's pages, with their prefixes.";
  nb::class_<Costs>(m, "Costs").doc() = "What the scheduler has learnt.";
  nb::class_<Resources>(m, "Resources")
      .def_static("gather", gatherResources, nb::arg(), nb::arg(), nb::arg(),
                  nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def_static(
          "open", [](const std::filesystem::path &folder, int kind, int index) {
            return Export::open(folder, toDevice(kind, index)).resources;
          });
}

void spec::defineEngine(nb::module_ &m) {
  nb::register_exception_translator(
      [](const std::exception_ptr &thrown, void *) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error &error) {
          setError(error.code, error.what());
        }
      });
  defineValues(m);
  m.attr("USUAL_DEPTH") = kUsualDepth;
  m.attr("MAX_TOP_LOGPROBS") = SPEC_MAX_TOP_LOGPROBS;

  nb::class_<Engine>(m, "Engine", nb::is_weak_referenceable())
      .def("__init__", makeEngine, "resources"_a, "host"_a, "shape"_a,
           "depths"_a, "assumes_costs"_a = false, "max_batch"_a,
           "cache_bytes"_a.none(), "is_one_batch"_a = false,
           "is_in_step"_a = false, "target_cache"_a.none() = nb::none(),
           "draft_cache"_a.none() = nb::none(), "costs"_a.none() = nb::none())
      .def(
          "prepare",
          [](Engine &self, bool inFull) {
            self.prepare(inFull ? kInFull : 0U);
          },
          "in_full"_a)
      .def("prepare_all", &Engine::prepareAll)
      .def("submit", submit, "id"_a, "prompt"_a, "max_new_tokens"_a,
           "sampling"_a, "seed"_a, "stop_tokens"_a, "logprobs"_a,
           "top_logprobs"_a = 0, "fill_masks"_a.none() = nb::none(),
           "source"_a = nb::list())
      .def("cancel", &Engine::cancel)
      .def_prop_ro("is_busy", &Engine::isBusy)
      .def_prop_ro("max_length", &Engine::getMaxLength)
      .def("statistics", describeStatistics)
      .def("step", runStep)
      .def("lap",
           [](Engine &self, int phase) {
             self.getStep().getStopwatch().lap(Phase(phase));
           })
      .def("load_hidden",
           [](Engine &self, int64_t id, int32_t first, const Tensors &rows) {
             self.loadHidden(id, first, toTensor(rows[0]));
           })
      .def("retire", [](Engine &self) {
        auto [targetCache, draftCache, costs] = self.retire();
        return std::tuple(targetCache, draftCache, costs);
      });
}
