#include "bench/bench.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/machine.h"
#include "base/threads.h"
#include "storage/run/provenance.h"

namespace pqrsa {
namespace {

using Suite = std::pair<const char*, BenchResult (*)(const BenchOptions&)>;
constexpr std::array kSuites{
    Suite{"primes", bench_primes}, Suite{"multiply", bench_multiply}, Suite{"crossover", bench_crossover},
    Suite{"paper", bench_paper},   Suite{"tree", bench_tree},         Suite{"peers", bench_peers},
    Suite{"peak", bench_peak},     Suite{"lanes", bench_lanes},       Suite{"rates", bench_rates}};
constexpr std::array kOtherSuites{Suite{"profile", bench_profile},
                                  Suite{"node", bench_node},
                                  Suite{"span", bench_span},
                                  Suite{"wire", bench_wire},
                                  Suite{"variants", bench_variants},
                                  Suite{"batches", bench_batches},
                                  Suite{"compression", bench_compression},
                                  Suite{"samplers", bench_samplers},
                                  Suite{"fractions", bench_fractions},
                                  Suite{"curves", bench_curves},
                                  Suite{"geecm", bench_geecm}};

std::vector<Suite> suites(bool with_others) {
  std::vector<Suite> all(kSuites.begin(), kSuites.end());
  if (with_others) all.insert(all.end(), kOtherSuites.begin(), kOtherSuites.end());
  return all;
}

}  // namespace

std::vector<const Kernel*> BenchOptions::kernels() const {
  if (kernel != "auto") return {&find_kernel(kernel)};
  std::vector<const Kernel*> all;
  for (const Kernel& each : all_kernels()) all.push_back(&each);
  return all;
}

std::vector<const Kernel*> BenchOptions::product_kernels() const {
  std::vector<const Kernel*> listed = kernels();
  if (kernel == "auto") std::erase_if(listed, [](const Kernel* each) { return each->name == "ifma"; });
  return listed;
}

double Samples::median() const {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

Json Samples::to_json() const { return {{"median", median()}, {"samples", values}}; }

std::string Samples::spread() const {
  return fmt::format("{:.0f}%", 100 * (std::ranges::max(values) - std::ranges::min(values)) / median());
}

std::vector<std::string> bench_suites() {
  std::vector<std::string> names;
  names.reserve(kSuites.size() + kOtherSuites.size());
  for (const Suite& suite : suites(true)) names.emplace_back(suite.first);
  return names;
}

std::string run_benchmarks(const std::string& suite, const BenchOptions& options, bool as_json) {
  set_thread_count(1);
  const BuildVersions build = build_provenance();
  Json json{{"cpu", cpu_name()}, {"provenance", build}};
  std::string text = fmt::format("{}, one thread; commit {}, GMP {}\n", cpu_name(), build.commit, build.gmp);
  for (const auto& [name, run] : suites(!suite.empty())) {
    if (suite.empty() ? run == bench_paper : suite != name) continue;
    const BenchResult result = run(options);
    json[name] = result.json;
    text += "\n" + result.table.text();
  }
  return as_json ? to_text(json, 2) + "\n" : text;
}

}  // namespace pqrsa
