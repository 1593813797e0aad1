#include "supervise/providers/options.h"

#include "core/json.h"
#include "core/text.h"
#include "supervise/providers/commands.h"

namespace shakedown::supervise {
namespace {

std::optional<ProviderKind> read_provider_kind(const OptionValue& value) {
  return named<ProviderKind>(value.choice(names_of(ProviderKind{})));
}

std::vector<std::string> read_provider_command(const OptionValue& value) {
  std::vector<std::string> words =
      value.json().is_array() ? value.texts() : value.parsed(shell_words);
  if (words.empty()) throw value.wrong("is empty", "give a program and its arguments");
  for (const std::string& word : words) {
    if (word != "&&" && word != "||" && word != "|" && word != ";" && word != ">") continue;
    throw value.wrong("has " + word + " in it, but no shell runs it",
                      R"(write ["sh", "-c", "..."], with "$SHAKEDOWN_HOST" for the host)");
  }
  check_provider_command(words);
  return words;
}

}  // namespace

SettingList settings_of(ProviderOptions& o) {
  const auto key = [](const char* name, Binding binding, const char* help) {
    return Setting{name, std::move(binding), help, Scope::recipe_only};
  };
  return {{"kind", as_read("KIND", o.kind, read_provider_kind),
           "Who cordons and replaces hosts: slurm, ec2, kubernetes, lab or none", Scope::both,
           "--provider"},
          {"cordon_nodes", as_switch(o.cordon_nodes),
           "Kubernetes: cordon a bad node for everybody, instead of only avoiding it"},
          key("terminate", as_read("COMMAND", o.terminate, read_provider_command),
              "Your own command to end a host"),
          key("cordon", as_read("COMMAND", o.cordon, read_provider_command),
              "Your own command to keep work off a host"),
          key("replace", as_read("COMMAND", o.replace, read_provider_command),
              "Your own command to get a new host"),
          key("region", as_text("NAME", o.region), "EC2: the region, if not that of aws"),
          key("profile", as_text("NAME", o.profile), "EC2: the profile, if not that of aws"),
          key("launch_template", as_text("NAME", o.launch_template),
              "EC2: the name or id from which replacements are launched"),
          key("terminate_replaced", as_switch(o.terminate_replaced),
              "Terminate a cordoned host before its replacement is ordered"),
          key("limit", as_positive_time(o.limit), "For one action")};
}

ProviderOptions read_provider_table(const OptionValue& table) {
  ProviderOptions options;
  read_table(settings_of(options), table);
  for (const char* key : {"region", "profile", "launch_template"}) {
    const std::optional<OptionValue> value = table.find(key);
    if (value && options.kind != ProviderKind::ec2)
      throw value->wrong("is only for EC2", R"(add kind = "ec2")");
  }
  return options;
}

}  // namespace shakedown::supervise
