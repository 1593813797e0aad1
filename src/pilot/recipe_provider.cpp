#include "pilot/recipe_provider.h"

#include "core/text.h"
#include "supervise/providers/commands.h"

namespace shakedown::pilot {
namespace {

std::vector<std::string> read_provider_command(const std::optional<OptionValue>& value) {
  if (!value) return {};
  std::vector<std::string> words =
      value->json().is_array() ? value->texts() : value->parsed(shell_words);
  if (words.empty()) throw value->wrong("is empty", "give a program and its arguments");
  for (const std::string& word : words) {
    if (word != "&&" && word != "||" && word != "|" && word != ";" && word != ">") continue;
    throw value->wrong("has " + word + " in it, but no shell runs it",
                       R"(write ["sh", "-c", "..."], with "$SHAKEDOWN_HOST" for the host)");
  }
  located(value->where(), [&] { supervise::check_provider_command(words); });
  return words;
}

}  // namespace

supervise::ProviderOptions read_provider_table(const OptionValue& table) {
  table.allow_only(
      {"kind", "terminate", "cordon", "replace", "region", "profile", "launch_template", "limit"});
  supervise::ProviderOptions options{.terminate = read_provider_command(table.find("terminate")),
                                     .cordon = read_provider_command(table.find("cordon")),
                                     .replace = read_provider_command(table.find("replace"))};
  if (const auto kind = table.find("kind")) {
    options.kind = kind->choice({"slurm", "ec2", "lab", "commands", "none"});
  }
  const auto for_ec2 = [&](const std::string& key) -> std::optional<std::string> {
    const std::optional<OptionValue> value = table.find(key);
    if (!value) return std::nullopt;
    if (options.kind != "ec2") throw value->wrong("is only for EC2", R"(add kind = "ec2")");
    return value->text();
  };
  options.region = for_ec2("region");
  options.profile = for_ec2("profile");
  options.launch_template = for_ec2("launch_template");
  if (const auto limit = table.find("limit")) options.limit = limit->positive_duration();
  return options;
}

}  // namespace shakedown::pilot
