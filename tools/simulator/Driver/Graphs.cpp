//===- Graphs.cpp - Capturing launches and replaying them -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Driver.h"
#include "Driver/State.h"

using namespace spec::sim;

Status spec::sim::cuStreamBeginCapture_v2(Stream *stream, CaptureMode mode) {
  return enterContext([&](ProcessState &process) {
    if (isDefaultStream(stream))
      fail(Status::StreamCaptureUnsupported,
           "only a stream from cuStreamCreate can be captured");
    // Both are held to the rules of the global mode, which are the stricter.
    if (mode != CaptureMode::Global && mode != CaptureMode::ThreadLocal)
      fail(Status::NotSupported, "the relaxed capture mode is not simulated");
    if (requireOwned(process.context.streams, stream, "stream").capture)
      fail(Status::IllegalState, "the stream is being captured already");
    stream->capture.emplace();
    stream->isCaptureBroken = false;
  });
}

Status spec::sim::cuStreamEndCapture(Stream *stream, Graph **graph) {
  return enterContext([&](ProcessState &process) {
    Graph *&handle = require(graph) = nullptr;
    if (!requireOwned(process.context.streams, stream, "stream").capture)
      fail(Status::IllegalState, "the stream is not being captured");
    auto captured = std::make_unique<Graph>(std::move(*stream->capture));
    stream->capture.reset();
    if (stream->isCaptureBroken)
      fail(Status::StreamCaptureInvalidated,
           "the capture met a call that cannot be captured");
    handle = adopt(process.context.graphs, std::move(captured));
  });
}

Status spec::sim::cuGraphDestroy(Graph *graph) {
  return enterContext([&](ProcessState &process) {
    Owned<Graph> &graphs = process.context.graphs;
    graphs.erase(&requireOwned(graphs, graph, "graph"));
  });
}

Status spec::sim::cuGraphInstantiateWithFlags(Executable **executable,
                                              Graph *graph,
                                              unsigned long long flags) {
  return enterContext([&](ProcessState &process) {
    Executable *&handle = require(executable);
    if (flags)
      fail(Status::NotSupported, "a graph's flags are not simulated");
    Executable copy = {requireOwned(process.context.graphs, graph, "graph")};
    handle = adopt(process.context.executables,
                   std::make_unique<Executable>(std::move(copy)));
  });
}

Status spec::sim::cuGraphExecDestroy(Executable *executable) {
  return enterContext([&](ProcessState &process) {
    Owned<Executable> &executables = process.context.executables;
    executables.erase(&requireOwned(executables, executable, "graph"));
  });
}

Status spec::sim::cuGraphLaunch(Executable *executable, Stream *stream) {
  return enterContext([&](ProcessState &process) {
    requireOwned(process.context.executables, executable, "graph");
    for (const auto &call : executable->graph.calls)
      std::visit([&](const auto &own) { submit(process, stream, own); }, call);
  });
}
