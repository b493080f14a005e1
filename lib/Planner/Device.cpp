//===- Device.cpp - How fast a device is ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Planner/Device.h"

#include "spec/Model/Fields.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>

using namespace llvm;
using namespace mlir::spec::model;
using namespace mlir::spec::planner;

namespace {
struct Preset {
  StringRef key, name;
  double gibibytes, gigabytesPerSecond;
  /// Tensor cores without sparsity, summing in f32: TF32, BF16 and FP8.
  double tflops32, tflops16, tflops8;
  StringRef source;
};
} // namespace

static constexpr int64_t kProfileVersion = 1;

// An A100 has no FP8, and widens it to 16 bits.
static constexpr Preset kPresets[] = {
    {"rtx4090", "RTX 4090", 24, 1008, 82.6, 165.2, 330.3,
     "https://waredb.com/processor/nvidia-geforce-rtx-4090"},
    {"a100", "A100 SXM 80 GB", 80, 2039, 156, 312, 312,
     "https://glennklockwood.com/garden/processors/A100"},
    {"h100", "H100 SXM", 80, 3350, 494.7, 989.4, 1978.9,
     "https://glennklockwood.com/garden/processors/h100"},
    {"h200", "H200 SXM", 141, 4800, 494.7, 989.4, 1978.9,
     "https://itkb.uw.cz/2026/06/nvidia-h200-vs-b300-precisions-cores.html"},
    {"b200", "B200 HGX", 179, 8000, 1100, 2250, 4500,
     "https://glennklockwood.com/garden/processors/B200"},
};

double Curve::at(double count) const {
  if (count <= rows.front())
    return seconds.front();
  if (count >= rows.back())
    return seconds.back() * count / rows.back();
  size_t next = lower_bound(rows, count) - rows.begin();
  double share = (count - rows[next - 1]) / (rows[next] - rows[next - 1]);
  return (1 - share) * seconds[next - 1] + share * seconds[next];
}

const Curve *Profile::findLinear(Format format) const {
  for (const auto &[name, curve] : linear)
    if (name == format.name)
      return &curve;
  return nullptr;
}

const Curve &Profile::getNearestAttention(int64_t headSize) const {
  return min_element(attention,
                     [&](const auto &a, const auto &b) {
                       return std::abs(a.first - headSize) <
                              std::abs(b.first - headSize);
                     })
      ->second;
}

double Device::getFlops(Format format) const {
  if (const Curve *curve = profile ? profile->findLinear(format) : nullptr) {
    double best = 0;
    for (auto [rows, seconds] : zip_equal(curve->rows, curve->seconds))
      best = std::max(best, 2 * rows / seconds);
    return best;
  }
  // Most engines widen quantised weights to 16 bits.
  return format.name == "f32"   ? flops32
         : format.name == "fp8" ? flops8
                                : flops16;
}

static Curve readCurve(const Fields &fields) {
  Curve curve{fields.getNumbers({"rows"}), fields.getNumbers({"seconds"})};
  if (curve.rows.empty() || !all_of(curve.rows, isMeasurement) ||
      !is_sorted(curve.rows))
    fields.fail({"rows"},
                "must be a list of rising numbers " + kMeasurementRange);
  if (curve.seconds.size() != curve.rows.size() ||
      !all_of(curve.seconds, isMeasurement))
    fields.fail({"seconds"}, "must have a number " + kMeasurementRange +
                                 " for each of 'rows'");
  return curve;
}

static Expected<Device> readProfile(StringRef path) {
  Expected<Fields> fields = Fields::read(path);
  if (!fields)
    return fields.takeError();
  if (int64_t version = fields->getInteger({"profile_version"});
      version > kProfileVersion)
    fields->fail({"profile_version"}, "is " + Twine(version) +
                                          ", but this release reads up to " +
                                          Twine(kProfileVersion));
  Device device;
  device.name = fields->findString({"name"}).value_or(path);
  device.source = path;
  device.bandwidth = fields->getPositive({"bytes_per_second"});
  device.memoryBytes = fields->getPositive({"memory_bytes"});

  Profile &profile = device.profile.emplace();
  profile.callSeconds = fields->getPositive({"call_seconds"});
  for (const Fields &entry : fields->getObjects({"linear"})) {
    if (!entry.has({"format"}))
      entry.fail({"format"}, "is missing");
    profile.linear.emplace_back(entry.findString({"format"}).value_or(""),
                                readCurve(entry));
  }
  for (const Fields &entry : fields->getObjects({"attention"}))
    profile.attention.emplace_back(entry.getInteger({"head_size"}),
                                   readCurve(entry));
  if (profile.linear.empty() || profile.attention.empty())
    fields->fail({profile.linear.empty() ? "linear" : "attention"},
                 "must list at least one curve");
  if (Error error = fields->takeError())
    return std::move(error);
  return device;
}

Expected<Device> Device::get(StringRef nameOrPath) {
  std::string key = nameOrPath.lower(), keys;
  erase_if(key, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  for (const Preset &preset : kPresets) {
    if (key == preset.key)
      return Device{preset.name.str(),
                    preset.source.str(),
                    preset.gigabytesPerSecond * 1e9,
                    preset.tflops32 * 1e12,
                    preset.tflops16 * 1e12,
                    preset.tflops8 * 1e12,
                    preset.gibibytes * kGiB,
                    std::nullopt};
    keys += preset.key.str() + ", ";
  }
  if (sys::fs::exists(nameOrPath))
    return readProfile(nameOrPath);
  return createStringError("'" + nameOrPath + "' is none of " + keys +
                           "and no file. To measure this machine, run "
                           "'spec-kernels measure -o FILE' and name that file");
}
