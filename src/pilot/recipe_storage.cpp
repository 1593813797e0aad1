#include "pilot/recipe_tables.h"

namespace shakedown::pilot {

std::optional<storage::StorageOptions> read_storage_table(const std::optional<OptionValue>& table) {
  storage::StorageOptions options;
  if (!table) return options;
  table->allow_only({"enabled", "directory", "size", "duration", "load_rate", "during_job"});
  options.asked_for = true;
  if (const auto folder = table->find("directory")) options.directory = folder->path().string();
  if (const auto size = table->find("size")) {
    if (size->size().count == 0) throw size->wrong("must be above 0", R"(write size = "4GiB")");
    options.size = size->size();
  }
  if (const auto time = table->find("duration")) options.duration = time->positive_duration();
  if (const auto rate = table->find("load_rate")) {
    const Bandwidth cap = rate->parsed(parse_bandwidth);
    if (cap.bits_per_s <= 0) throw rate->wrong("must be above 0", R"(write load_rate = "200MB/s")");
    options.load_rate = cap;
  }
  if (const auto beside = table->find("during_job")) options.during_job = beside->boolean();
  return stage_is_enabled(*table) ? std::optional(options) : std::nullopt;
}

}  // namespace shakedown::pilot
