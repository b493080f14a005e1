//===- Callbacks.cpp - Python's code, for the engine ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Callbacks.h"

#include "Drafter/Drafter.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

using namespace spec;
using namespace spec::engine;

std::shared_ptr<nb::object> spec::share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object *own) {
            nb::gil_scoped_acquire locked;
            delete own;
          }};
}

nb::object spec::lendTensor(const engine::Tensor &tensor, DLDevice device) {
  if (!tensor)
    return nb::none();
  std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.rank);
  nb::ndarray<> array(tensor.data, shape.size(), shape.data(), nb::handle(),
                      tensor.strides, {tensor.type.code, tensor.type.bits, 1},
                      device.device_type, device.device_id);
  return nb::cast(array, nb::rv_policy::reference);
}

static std::vector<int64_t> listIds(const Batch &batch) {
  return collect(batch, [](const Sequence *own) { return own->request.id; });
}

namespace {
using Function = std::shared_ptr<nb::object>;

/// A transformers model that runs its own forward method.
class PythonModel : public Model {
public:
  PythonModel(const ModelRecipe &recipe, Context Sequence::*context,
              Function model)
      : Model(recipe, context), model(std::move(model)) {}

  void limit(const Batch &batch) override {
    auto lengths = collect(batch, [](auto *own) { return own->getLength(); });
    nb::gil_scoped_acquire locked;
    auto room = nb::cast<std::vector<int32_t>>(
        model->attr("find_room")(listIds(batch), lengths));
    for (size_t b = 0; b < batch.size(); ++b)
      batch[b]->depth = std::min(batch[b]->depth, room.at(b));
  }

  engine::Tensor run(Step &step, const Pass &pass,
                     const engine::Tensor &logits) override {
    std::vector<int32_t> tokens =
        pass.tokens ? step.fetch(pass.tokens) : listTokens(pass);
    step.getStopwatch().lap(Host);
    nb::gil_scoped_acquire locked;
    nb::list pieces;
    auto next = tokens.begin();
    for (const Piece &piece : pass.pieces) {
      std::vector own(next, next + piece.count);
      pieces.append(nb::make_tuple(piece.sequence->request.id, piece.first, own,
                                   piece.outputs));
      next += piece.count;
    }
    model->attr("run")(pieces, lendTensor(logits, step.getDevice().getPlace()));
    step.getStopwatch().lap(step.phase);
    return {};
  }

private:
  Function model;
};

class PythonDrafter : public Drafter {
public:
  PythonDrafter(Function propose, const Shape &shape, Stopwatch &stopwatch)
      : propose(std::move(propose)), draftsTo(shape.draftsTo),
        stopwatch(stopwatch) {}

  Drawn draft(const Batch &batch) override {
    stopwatch.lap(Host);
    nb::gil_scoped_acquire locked;
    auto depths = collect(batch, [](auto *own) { return own->depth; });
    auto drafts = nb::cast<std::vector<std::vector<int32_t>>>(
        (*propose)(listIds(batch), depths));
    for (size_t b = 0; b < batch.size(); ++b) {
      std::vector<int32_t> &own = batch[b]->drafts = std::move(drafts.at(b));
      own.resize(draftsTo[depths[b]], kNone);
      while (!own.empty() && own.back() == kNone)
        own.pop_back();
    }
    stopwatch.lap(Draft);
    return {};
  }

private:
  Function propose;
  std::vector<int32_t> draftsTo;
  Stopwatch &stopwatch;
};
} // namespace

static nb::dict describeVerdict(Step &step, const Verdict &verdict) {
  nb::dict lists;
  auto addRows = [&](const char *name, const engine::Tensor &matrix) {
    std::vector<std::vector<int32_t>> rows;
    for (int64_t b = 0, width = matrix.shape[1]; b < matrix.shape[0]; ++b)
      rows.emplace_back(step.read(matrix) + b * width,
                        step.read(matrix) + (b + 1) * width);
    lists[name] = rows;
  };
  auto add = [&](const char *name, const engine::Tensor &vector) {
    lists[name] =
        std::vector(step.read(vector), step.read(vector) + vector.shape[0]);
  };
  addRows("tokens", verdict.tokens);
  addRows("path", verdict.path);
  add("accepted", verdict.accepted);
  add("finished", verdict.finished);
  add("status", verdict.status);
  return lists;
}

static void callEditor(const nb::object &edit, Editing &editing) {
  Step &step = editing.step;
  std::vector<int32_t> tokens = step.fetch(editing.rows.tokens);
  nb::gil_scoped_acquire locked;
  DLDevice place = step.getDevice().getPlace();
  edit(listIds(editing.batch), editing.rows.offsets, tokens,
       lendTensor(editing.rows.logits, place),
       lendTensor(editing.edited, place), lendTensor(editing.rows.masks, place),
       nb::cpp_function([&](int32_t most) {
         return describeVerdict(step, editing.judge(most));
       }));
}

static void callReviewer(const nb::object &review,
                         std::vector<Emission> &emissions) {
  nb::gil_scoped_acquire locked;
  nb::dict tokens;
  for (const Emission &own : emissions)
    tokens[nb::int_(own.id)] = own.tokens;
  auto ends = nb::cast<std::map<int64_t, size_t>>(review(tokens));
  for (Emission &own : emissions) {
    if (auto end = ends.find(own.id); end != ends.end())
      own.stopAfter(end->second);
  }
}

Callbacks spec::wrapCallbacks(const nb::object &host, const Shape &shape) {
  auto find = [&](const char *name) {
    nb::object found = host.attr(name);
    return found.is_none() ? nullptr : share(found);
  };
  auto wrapModel = [&](const char *name) -> Callbacks::ModelMaker {
    return [model = find(name)](const ModelRecipe &recipe,
                                Context Sequence::*context) {
      return std::make_unique<PythonModel>(recipe, context, model);
    };
  };

  Callbacks callbacks;
  callbacks.makeTarget = wrapModel("target");
  callbacks.makeDraftModel = wrapModel("draft");
  if (Function propose = find("propose"))
    callbacks.makeDrafter = [propose, shape](Step &step) {
      return std::make_unique<PythonDrafter>(propose, shape,
                                             step.getStopwatch());
    };
  if (Function edit = find("edit"))
    callbacks.edit = [edit](Editing &editing) { callEditor(*edit, editing); };
  if (Function review = find("review"))
    callbacks.review = [review](auto &own) { callReviewer(*review, own); };
  if (Function clock = find("clock"))
    callbacks.clock = [clock] {
      nb::gil_scoped_acquire locked;
      return nb::cast<double>((*clock)());
    };
  return callbacks;
}
