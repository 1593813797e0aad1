#include "pilot/freeze.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <fstream>

#include "core/host_line.h"
#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "records/digest.h"
#include "records/recipe_secrets.h"
#include "text/toml_document.h"

namespace shakedown::pilot {
namespace {

// Reading all of a 30 GB image would take minutes of paid hosts.
constexpr std::streamoff image_sample_bytes = std::streamoff{16} << 20;

void freeze_recipe_values(const Json& value, const std::string& name, FrozenInputs& inputs) {
  if (value.is_object()) {
    for (const auto& entry : value.items()) {
      freeze_recipe_values(entry.value(), member_name(name, entry.key()), inputs);
    }
  } else {
    inputs[name] = value.is_number() ? fmt::format("{}", value.get<double>()) : to_text(value);
  }
}

// The first digest can be compared anywhere, and the second also covers the script's secrets.
std::string script_digest(const std::string& text) {
  const std::string clean = SecretCleaner().clean(text);
  return short_digest(clean) +
         (clean == text ? "" : " withheld-" + seal_digest(short_digest(text)));
}

std::optional<bool> is_same_input(const std::string& old, const std::string& now) {
  // The first release stored a plain digest of the whole script.
  static const RE2 script("[0-9a-f]{12} (withheld-[0-9a-f]+)");
  std::string sealed;
  if (old == now) return true;
  if (!contains(old, " ") && RE2::FullMatch(now, script, &sealed)) {
    return are_same_but_for_seals("withheld-" + old, sealed);
  }
  return are_same_but_for_seals(old, now);
}

// Only by their endings can the job's inputs be told from the files that it writes.
void freeze_job_scripts(const job::JobSpec& job, FrozenInputs& inputs) {
  static const RE2 script{R"(([\w./+-]+\.(?:py|sh|ya?ml|gin))\b)"};
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return;
  re2::StringPiece rest{*command};
  for (std::string name; RE2::FindAndConsume(&rest, script, &name);) {
    if (const auto text = os::read_file(os::Path(job.directory) / name)) {
      inputs["the digest of " + name] = script_digest(*text);
    }
  }
}

}  // namespace

std::string image_fingerprint(const ImageFile& image) {
  struct stat status {};
  std::ifstream file;
  if (::stat(image.path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    file.open(image.path, std::ios::binary);
  }
  const std::streamoff size = status.st_size;
  std::string sample(static_cast<std::size_t>(std::min(size, 2 * image_sample_bytes)), '\0');
  const bool whole = std::ssize(sample) == size;
  if (whole) {
    file.read(sample.data(), size);
  } else {
    file.read(sample.data(), image_sample_bytes).seekg(-image_sample_bytes, std::ios::end);
    file.read(sample.data() + image_sample_bytes, image_sample_bytes);
  }
  if (!file.is_open() || !file) {
    throw bad_input(image.where, "cannot read the image file " + image.path.string(),
                    "name a file on this machine, or give the image's name as settings.software");
  }
  const std::string changed_at = whole ? "" : fmt::format(", modified at {}", status.st_mtime);
  return fmt::format("{} bytes, digest {}{}", size, short_digest(sample), changed_at);
}

FrozenInputs freeze(const Recipe& recipe, const Placements& placements) {
  FrozenInputs inputs;
  Json values = recipe_without_secrets(recipe.values);
  // A failure can be explained only after it has happened.
  if (values.contains("policy")) values["policy"].erase("explanations");
  freeze_recipe_values(values, "", inputs);
  freeze_job_scripts(recipe.job.spec, inputs);
  if (const std::optional<std::string>& path = recipe.cluster.kubernetes.pod_template) {
    inputs["the digest of cluster.pod_template"] = script_digest(os::read_file(*path).value_or(""));
  }
  // The hosts count, not the name of the file that lists them.
  inputs.erase("cluster.hosts");
  for (const Placement& side : placements.sides()) {
    for (std::size_t i = 0; i < side.hosts.size(); ++i) {
      inputs[fmt::format("{} host {}", side.name, i + 1)] = hosts_file_line(side.hosts[i]);
    }
  }
  return inputs;
}

std::vector<std::string> changes_between(const FrozenInputs& before, const FrozenInputs& now) {
  std::vector<std::string> changes;
  for (const auto& [name, old] : before) {
    const auto current = now.find(name);
    if (current == now.end()) {
      changes.push_back(fmt::format("{} was {} and is now gone", name, old));
    } else if (is_same_input(old, current->second) == false) {
      changes.push_back(fmt::format("{} was {} and is now {}", name, old, current->second));
    }
  }
  for (const auto& [name, current] : now) {
    if (!before.contains(name)) changes.push_back(fmt::format("{} is new: {}", name, current));
  }
  return changes;
}

std::vector<std::string> inputs_under_another_key(const FrozenInputs& before,
                                                  const FrozenInputs& now) {
  std::vector<std::string> names;
  for (const auto& [name, old] : before) {
    if (now.contains(name) && !is_same_input(old, now.at(name)).has_value()) names.push_back(name);
  }
  return names;
}

}  // namespace shakedown::pilot
