#include "stages/storage/options.h"

namespace shakedown::storage {

SettingList settings_of(StorageOptions& options) {
  const auto some_size = [](const OptionValue& value) {
    if (value.size().count > 0) return value.size();
    throw value.wrong("must be above 0", "give a size such as 4GiB, or leave it out");
  };
  const auto some_rate = [](const OptionValue& value) {
    const Bandwidth rate = value.parsed(parse_bandwidth);
    if (rate.bits_per_s > 0) return rate;
    throw value.wrong("must be above 0", "give a rate such as 200MB/s, or leave it out");
  };
  return {
      {"directory", as_path("DIR", options.directory),
       "A directory on the storage to test, which every host has", Scope::both, "--dir"},
      {"size", as_read("SIZE", options.size, some_size),
       "What each rank writes and reads back (4GiB; in a lab 64MiB)"},
      {"duration", as_positive_time(options.duration),
       "Ends the writes, and the reads, sooner (30s; in a lab 500ms)"},
      {"load_rate", as_read("RATE", options.load_rate, some_rate),
       "Cap each host's writes, and its reads, beside the collectives"},
      {"during_job", as_switch(options.during_job), "Keep the traffic on beside the job",
       Scope::recipe_only},
  };
}

StorageOptions with_storage_defaults(StorageOptions options, bool hosts_are_real) {
  if (!options.size) options.size = Bytes{std::uint64_t{hosts_are_real ? 4096U : 64U} << 20};
  if (!options.duration) options.duration = Seconds{hosts_are_real ? 30 : 0.5};
  return options;
}

StorageOptions storage_options_of(const stage::Context& context) {
  StorageOptions options = context.options.or_default<StorageOptions>();
  if (options.directory.empty()) options.directory = context.job.spec.scratch;
  return with_storage_defaults(options, !context.stand_in);
}

}  // namespace shakedown::storage
