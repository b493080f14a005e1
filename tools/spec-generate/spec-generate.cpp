//===- spec-generate.cpp - Runs an exported model, with no Python ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/engine.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <getopt.h>
#include <random>
#include <string>
#include <string_view>
#include <vector>

constexpr const char *kUsage =
    R"(usage: spec-generate FOLDER --tokens ID,ID,... [OPTION]...

Continues the tokens with the model that `spec-kernels export` wrote to FOLDER,
and prints the new ids, separated by commas.

  --max-new-tokens N   default: 32
  --device NAME        cpu (the default), cuda or sim
  --depth N            auto (the default), or the drafts of each step
  --cache-bytes N      the memory for keys and values
  --temperature X      default: 0, which is greedy
  --top-k N, --top-p X
  --seed N             default: a fresh one
  --help, --version
)";

[[noreturn]] static void fail(const std::string &message) {
  (void)fprintf(stderr, "spec-generate: error: %s\n", message.c_str());
  exit(EXIT_FAILURE);
}

static void check(spec_result result) {
  if (result != SPEC_OK)
    fail(spec_engine_last_error());
}

template <typename T>
static void parse(std::string_view option, std::string_view text, T &value) {
  const char *begin = text.data(), *end = begin + text.size();
  auto [rest, error] = std::from_chars(begin, end, value);
  if (error != std::errc() || rest != end)
    fail("--" + std::string(option) + " cannot be '" + std::string(text) + "'");
}

static spec_device_kind parseDevice(std::string_view name) {
  if (name != "cpu" && name != "cuda" && name != "sim")
    fail("--device must be cpu, cuda or sim, not '" + std::string(name) + "'");
  return name == "cpu"    ? SPEC_DEVICE_CPU
         : name == "cuda" ? SPEC_DEVICE_CUDA
                          : SPEC_DEVICE_SIM;
}

namespace {
struct Command {
  void set(std::string_view name, std::string_view text);

  const char *folder = nullptr;
  spec_engine_options options = {};
  std::vector<int32_t> prompt;
  int32_t maxNewTokens = 32, topK = 0;
  float temperature = 0, topP = 1;
  uint64_t seed = std::random_device()();
};
} // namespace

void Command::set(std::string_view name, std::string_view text) {
  if (name == "tokens") {
    for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
      end = std::min(text.find(',', start), text.size());
      parse(name, text.substr(start, end - start), prompt.emplace_back());
    }
  } else if (name == "max-new-tokens") {
    parse(name, text, maxNewTokens);
  } else if (name == "device") {
    options.device.kind = parseDevice(text);
  } else if (name == "depth") {
    options.has_fixed_depth = text != "auto";
    if (options.has_fixed_depth)
      parse(name, text, options.depth);
  } else if (name == "cache-bytes") {
    parse(name, text, options.cache_bytes);
  } else if (name == "temperature") {
    parse(name, text, temperature);
  } else if (name == "top-k") {
    parse(name, text, topK);
  } else if (name == "top-p") {
    parse(name, text, topP);
  } else {
    parse(name, text, seed);
  }
}

static Command parseCommand(int argc, char **argv) {
  std::vector<option> known{{"help", no_argument, nullptr, 'h'},
                            {"version", no_argument, nullptr, 'v'}};
  for (const char *name :
       {"tokens", "max-new-tokens", "device", "depth", "cache-bytes",
        "temperature", "top-k", "top-p", "seed"})
    known.push_back({name, required_argument, nullptr, 0});
  known.push_back({});

  Command command;
  int found = 0, index = 0;
  while ((found = getopt_long(argc, argv, "h", known.data(), &index)) != -1) {
    if (found == '?')
      fail("see --help");
    if (found != 0) {
      (void)fputs(found == 'h' ? kUsage : "spec-generate " SPEC_VERSION "\n",
                  stdout);
      exit(EXIT_SUCCESS);
    }
    command.set(known[index].name, optarg);
  }
  if (optind != argc - 1 || command.prompt.empty())
    fail("give one folder and --tokens; see --help");
  command.folder = argv[optind];
  return command;
}

/// Prints the tokens as they come.
static void printAnswer(spec_engine *engine) {
  const char *separator = "";
  while (spec_engine_is_busy(engine)) {
    const spec_emission *emission = nullptr;
    size_t count = 0;
    check(spec_engine_step(engine, &emission, &count));
    for (size_t i = 0; count && i < emission->num_tokens; ++i, separator = ",")
      printf("%s%d", separator, emission->tokens[i]);
    if (count && emission->is_last)
      putchar('\n');
    if (fflush(stdout) != 0)
      fail("cannot write the tokens");
    if (count && emission->status == SPEC_REQUEST_INVALID_PARAMETER)
      fail("--temperature, --top-k or --top-p is outside its range");
    if (count && emission->status != SPEC_REQUEST_OK)
      fail("the model's logits cannot be sampled");
  }
}

int main(int argc, char **argv) {
  Command command = parseCommand(argc, argv);
  spec_engine *engine = nullptr;
  command.options.max_batch = 1;
  check(spec_engine_open(command.folder, &command.options, &engine));

  spec_request request = spec_engine_default_request(engine);
  request.prompt = command.prompt.data();
  request.prompt_length = command.prompt.size();
  request.max_new_tokens = command.maxNewTokens;
  request.sampling.temperature = command.temperature;
  request.sampling.top_k = command.topK;
  request.sampling.top_p = command.topP;
  request.seed = command.seed;
  int64_t id = 0;
  check(spec_engine_submit(engine, &request, &id));
  printAnswer(engine);
  spec_engine_close(engine);
}
