#include "campaign/report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.h"

namespace pqrsa {
namespace {

constexpr u64 kMostHostsShown = 4;

Figure count_figure(u64 value) { return {std::to_string(value), format_count(value), true}; }
Figure bytes_figure(u64 value) { return {std::to_string(value), format_size(value), true}; }

Figure only_if(bool present, Figure figure) {
  figure.absent = !present;
  if (!present) figure.shown.clear();
  return figure;
}

Figure ratio_figure(std::optional<double> value, const std::string& shown) {
  return value ? Figure{fmt::format("{:.6f}", *value), shown, true} : Figure{"", "", true, true};
}

Figure optional_seconds(std::optional<double> value) {
  return ratio_figure(value, seconds_figure(value.value_or(0)).shown);
}
Figure cores_figure(std::optional<double> value) {
  return ratio_figure(value, fmt::format("{:.1f}", value.value_or(0)));
}
Figure flag_figure(bool value) { return only_if(value, {value ? "true" : "false", "yes"}); }

Figure pairs_figure(const std::map<std::string, std::string>& values) {
  std::vector<std::string> pairs;
  pairs.reserve(values.size());
  for (const auto& [name, value] : values) pairs.push_back(fmt::format("{}={}", name, value));
  return text_figure(fmt::format("{}", fmt::join(pairs, "; ")));
}

std::vector<Cell> operator+(std::vector<Cell> cells, const std::vector<Cell>& more) {
  cells.insert(cells.end(), more.begin(), more.end());
  return cells;
}

std::vector<Cell> exchange_cells(const ResourceUse& row) {
  const bool used = row.network_seconds > 0 || row.network_bytes != 0 || row.local_bytes != 0;
  return {{"network_seconds", "Network (s)", only_if(used, seconds_figure(row.network_seconds))},
          {"network_bytes", "Network", only_if(used, bytes_figure(row.network_bytes))},
          {"local_bytes", "Local disk", only_if(used, bytes_figure(row.local_bytes))}};
}

template <class Row>
std::vector<Cell> comparison_cells(const Row& row) {
  return {{"speed_up", "Speed-up", speed_up_figure(row.speed_up), true},
          {"efficiency", "Efficiency", percent_figure(row.efficiency), true},
          {"median_elapsed_seconds", nullptr, optional_seconds(row.median_elapsed_seconds), true},
          {"spread", "Spread", percent_figure(row.spread), true}};
}

}  // namespace

Figure text_figure(const std::string& value) { return {value, value, false, value.empty()}; }
Figure seconds_figure(double value) {
  return {fmt::format("{:.6f}", value), fmt::format("{:.{}f}", value, value < 1000 ? 3 : 1), true};
}
Figure speed_up_figure(std::optional<double> value) {
  return ratio_figure(value, fmt::format("{:.2f}", value.value_or(0)));
}
Figure percent_figure(std::optional<double> value) {
  return ratio_figure(value, fmt::format("{:.0f}%", 100 * value.value_or(0)));
}

Cell key_bytes_cell(std::optional<u64> bytes) {
  return {"key_bytes", nullptr, {bytes ? std::to_string(*bytes) : "", "", true}};
}

std::vector<Cell> cells_of(const LevelRow& row) {
  Figure hosts = text_figure(fmt::format("{}", fmt::join(row.hosts, " ")));
  if (row.hosts.size() > kMostHostsShown) hosts.shown = fmt::format("{} hosts", row.hosts.size());
  return std::vector<Cell>{{"level", "Level", count_figure(row.level)},
                           {"products", "Products", only_if(row.products != 0, count_figure(row.products))},
                           {"wall_seconds", "Wall (s)", seconds_figure(row.wall_seconds)},
                           {"elapsed_seconds", "Elapsed (s)", seconds_figure(row.elapsed_seconds)},
                           {"held_core_seconds", nullptr, seconds_figure(row.held_core_seconds)},
                           {"cpu_seconds", "CPU (s)", seconds_figure(row.cpu_seconds)},
                           {"io_seconds", "I/O (s)", seconds_figure(row.io_seconds)}} +
         exchange_cells(row) +
         std::vector<Cell>{
             {"peak_bytes", "Peak memory", bytes_figure(row.peak_bytes)},
             {"fused", "Fused", flag_figure(row.fused)},
             {"tile_tasks", "Tile tasks", only_if(row.tile_tasks != 0, count_figure(row.tile_tasks))},
             {"stage", "Stage", text_figure(row.stage)},
             {"hosts", "Hosts", hosts}} +
         comparison_cells(row);
}

std::vector<Cell> cells_of(const HostRow& row) {
  const std::vector<u64>& bounds = row.sieve_bounds_log2;
  const bool searched = row.search_core_seconds > 0;
  return {{"host", "Host", text_figure(row.host)},
          {"primes", "Primes", only_if(searched, count_figure(row.primes))},
          {"search_core_seconds", "Core-seconds", only_if(searched, seconds_figure(row.search_core_seconds))},
          {"primes_per_core_hour", "Primes per core-hour",
           only_if(searched, count_figure(static_cast<u64>(row.primes_per_core_hour)))},
          {"kernel", "Kernel", text_figure(row.kernel)},
          {"sieve_bounds_log2", "Sieve bounds",
           text_figure(bounds.empty() ? "" : fmt::format("2^{}", fmt::join(bounds, " 2^")))},
          {"node_class", "Class", text_figure(row.node_class)},
          {"cpu", "CPU", text_figure(row.cpu)},
          {"other_cores", "Others' cores", only_if(row.other_cores >= 0.05, cores_figure(row.other_cores))}};
}

std::vector<Cell> cells_of(const StageRow& row) {
  return std::vector<Cell>{{"stage", "Stage", text_figure(row.stage)},
                           {"wall_seconds", "Wall (s)", seconds_figure(row.wall_seconds)},
                           {"elapsed_seconds", "Elapsed (s)", seconds_figure(row.elapsed_seconds)},
                           {"core_seconds", "Core-seconds", seconds_figure(row.core_seconds)},
                           {"held_core_seconds", nullptr, seconds_figure(row.held_core_seconds)},
                           {"cpu_seconds", "CPU (s)", seconds_figure(row.cpu_seconds)},
                           {"io_seconds", "I/O (s)", seconds_figure(row.io_seconds)},
                           {"read_bytes", "Read", bytes_figure(row.read_bytes)},
                           {"written_bytes", "Written", bytes_figure(row.written_bytes)}} +
         exchange_cells(row) +
         std::vector<Cell>{{"peak_bytes", "Peak memory", bytes_figure(row.peak_bytes)}} +
         comparison_cells(row);
}

std::vector<Cell> cells_of(const TimeRow& row) {
  return std::vector<Cell>{{"useful_core_seconds", "Useful", seconds_figure(row.useful_core_seconds)},
                           {"lost_core_seconds", "Lost", seconds_figure(row.lost_core_seconds)},
                           {"idle_core_seconds", "Idle", seconds_figure(row.idle_core_seconds)},
                           {"total_core_seconds", "Total", seconds_figure(row.total_core_seconds)},
                           {"job_seconds", nullptr, seconds_figure(row.job_seconds)},
                           {"elapsed_seconds", "Elapsed (s)", seconds_figure(row.elapsed_seconds)},
                           {"mean_cores", "Mean cores", cores_figure(row.mean_cores)}} +
         comparison_cells(row) +
         std::vector<Cell>{
             {"repeats", "Runs", only_if(row.repeats > 1U, count_figure(row.repeats.value_or(1))), true},
             {"group", nullptr, text_figure(row.group.value_or("")), true}};
}

std::vector<Cell> cells_of(const JobRow& row) {
  return {
      {"id", "Job", text_figure(row.id)},
      {"seconds", "Seconds", seconds_figure(row.seconds)},
      {"ranks", "Ranks", count_figure(row.ranks)},
      {"cores", "Cores", count_figure(row.cores)},
      {"ending", "Ending", text_figure(row.ending)},
      {"slurm_id", "Slurm job", text_figure(row.slurm_id)},
      {"started", nullptr, seconds_figure(row.started)},
      {"provenance", nullptr, pairs_figure(row.provenance.value_or(Provenance()))},
      {"cause", "Cause", text_figure(row.cause)},
      {"nodes", "Nodes", count_figure(row.nodes)},
      {"node_class", "Class", text_figure(row.node_class)},
      {"memory_bytes", "Memory of a rank", only_if(row.memory_bytes != 0, bytes_figure(row.memory_bytes))},
      {"filesystem", nullptr, text_figure(row.filesystem)},
      {"settings", nullptr, pairs_figure(row.settings)}};
}

std::vector<Cell> cells_of(const ForecastRow& row) {
  return {{"stage", "Stage", text_figure(row.stage)},
          {"forecast_seconds", "Forecast (s)", seconds_figure(row.forecast_seconds)},
          {"elapsed_seconds", "Elapsed (s)", seconds_figure(row.elapsed_seconds)},
          {"forecast_core_seconds", "Forecast core-seconds", seconds_figure(row.forecast_core_seconds)},
          {"held_core_seconds", "Held", seconds_figure(row.held_core_seconds)},
          {"forecast_written_bytes", "Forecast writes", bytes_figure(row.forecast_written_bytes)},
          {"written_bytes", "Written", bytes_figure(row.written_bytes)}};
}

std::vector<Cell> cells_of(const SizeRow& row) {
  return {{"key_bytes", "Key size", bytes_figure(row.key_bytes)},
          {"prime_bits", "Prime bits", count_figure(row.prime_bits)},
          {"dummy", "Dummy", flag_figure(row.dummy)},
          {"keygen_seconds", "Keygen", optional_seconds(row.keygen_seconds)},
          {"keygen_cores", "Cores", cores_figure(row.keygen_cores)},
          {"encrypt_seconds", "Encryption", optional_seconds(row.encrypt_seconds)},
          {"encrypt_cores", "Cores", cores_figure(row.encrypt_cores)},
          {"remainder_tree_seconds", "Rem. tree", optional_seconds(row.remainder_tree_seconds)},
          {"cube_root_seconds", "Cube root", optional_seconds(row.cube_root_seconds)},
          {"crt_tree_seconds", "CRT tree", optional_seconds(row.crt_tree_seconds)},
          {"decrypt_seconds", "Decryption", optional_seconds(row.decrypt_seconds)},
          {"decrypt_cores", "Cores", cores_figure(row.decrypt_cores)},
          {"spread", "Spread", percent_figure(row.spread)}};
}

}  // namespace pqrsa
