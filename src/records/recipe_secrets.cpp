#include "records/recipe_secrets.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "records/digest.h"
#include "text/toml_document.h"

namespace shakedown {
namespace {

// Shorter values turn up in other text by chance.
constexpr std::size_t shortest_secret = 8;

std::string withheld(std::string_view value) { return "withheld-" + short_digest(value); }

std::string text_of_variable(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

bool names_a_secret(const std::string& name) {
  static const RE2 secret(
      R"((?i)(.*[-_.])?((api|access|auth|secret)?(token|key)|secrets?|pass(word|wd|phrase)?|)"
      R"(credentials?|auth(orization)?)([-_]id)?|.*(password|secret).*)");
  return RE2::FullMatch(name, secret);
}

bool is_tuning_variable(const std::string& name) {
  static const RE2 allowed(
      "(NCCL|RCCL|FI|OFI|UCX|UCC|GLOO|OMPI_MCA|PMIX_MCA|I_MPI|CUDA|CUDNN|CUBLAS|NVTE|NVSHMEM|HIP|"
      "HSA|TORCH|PYTORCH|XLA|OMP|MKL)_.*|RDMAV_FORK_SAFE|PYTHONUNBUFFERED");
  return RE2::FullMatch(name, allowed) && !names_a_secret(name);
}

// `change` gets the two groups of each match, and gives what replaces the second.
template <typename Change>
std::string rewrite_values(const std::string& input, const RE2& pattern, const Change& change) {
  std::string output;
  const char* copied_to = input.data();
  re2::StringPiece rest(input);
  re2::StringPiece name;
  re2::StringPiece value;
  while (RE2::FindAndConsume(&rest, pattern, &name, &value)) {
    if (value[0] == '"' || value[0] == '\'') value = value.substr(1, value.size() - 2);
    // A reference to a variable or a placeholder gives nothing away.
    if (value.empty() || value[0] == '$' || value[0] == '{') continue;
    output.append(copied_to, value.data());
    output += change(std::string(name), std::string(value));
    copied_to = value.data() + value.size();
  }
  return output.append(copied_to, input.data() + input.size());
}

// Rewrites the parts of a recipe that may be secret, and remembers those that are named so. Its
// digests are plain, and must be sealed before they are stored.
class SecretFilter {
 public:
  std::vector<std::string> secrets;

  std::string variable(const std::string& name, const std::string& value) {
    std::string filtered = text(value);
    if (names_a_secret(name)) return hide(value);
    return is_tuning_variable(name) ? filtered : withheld(value);
  }

  Json json(const Json& value, const std::string& key) {
    if (value.is_string()) return text(value.get<std::string>());
    Json copy = value;
    if (value.is_object()) {
      for (const auto& [name, member] : value.items()) {
        copy[name] =
            key == "env" ? Json(variable(name, text_of_variable(member))) : json(member, name);
      }
    }
    for (std::size_t i = 0; value.is_array() && i < value.size(); ++i) {
      const bool after_flag = i > 0 && value[i].is_string() && value[i - 1].is_string() &&
                              is_secret_flag(value[i - 1].get<std::string>());
      copy[i] = after_flag ? Json(hide(value[i].get<std::string>())) : json(value[i], key);
    }
    return copy;
  }

 private:
  static bool is_secret_flag(const std::string& word) {
    return word.starts_with('-') && !contains(word, "=") && names_a_secret(word);
  }

  std::string hide(const std::string& value) {
    if (value.size() >= shortest_secret) secrets.push_back(value);
    return withheld(value);
  }

  std::string text(std::string input) {
    static const std::string word = R"(("[^"]*"|'[^']*'|[^\s"';&|,]+))";
    static const RE2 url_password(R"((://[^/\s:@]*:?)([^/\s@]+)@)");
    static const RE2 bearer(R"((?i)\b(bearer)\s+([\w.~+/=-]+))");
    static const RE2 named(R"((?i)([\w.-]*(?:token|key|secret|pass|credential|auth)[\w.-]*)=)" +
                           word);
    static const RE2 flag(R"((?i)(?:^|\s)(--?[\w.-]*(?:token|key|secret|password|passwd))\s+)" +
                          word);
    static const RE2 assignment(R"(\b([A-Z][A-Z0-9_]{2,})=)" + word);
    const auto always = [&](const std::string&, const std::string& value) { return hide(value); };
    const auto by_name = [&](const std::string& name, const std::string& value) {
      return names_a_secret(name) ? hide(value) : value;
    };
    input = rewrite_values(rewrite_values(input, url_password, always), bearer, always);
    input = rewrite_values(rewrite_values(input, named, by_name), flag, by_name);
    return rewrite_values(
        input, assignment, [&](const std::string& name, const std::string& value) {
          return names_a_secret(name) || is_tuning_variable(name) ? value : withheld(value);
        });
  }
};

template <typename Change>
void change_texts(Json& value, const Change& change) {
  if (value.is_string()) value = change(value.get<std::string>());
  if (!value.is_structured()) return;
  for (Json& member : value) change_texts(member, change);
}

template <typename Change>
std::string change_digests(const std::string& text, const Change& change) {
  static const RE2 marker("(withheld-)([0-9a-f]{24}|[0-9a-f]{12})");
  return rewrite_values(
      text, marker, [&](const std::string&, const std::string& digest) { return change(digest); });
}

// `part` is of `recipe`, and stands under `key` there.
template <typename Seal>
Json part_without_secrets(const Json& part, const std::string& key, const Json& recipe,
                          const Seal& seal) {
  // A secret that one place names may stand unnamed in another, and one may hold another.
  SecretFilter whole;
  whole.json(recipe, "");
  std::ranges::sort(whole.secrets, std::greater{}, [](const auto& text) { return text.size(); });
  Json clean = SecretFilter().json(part, key);
  change_texts(clean, [&](std::string text) {
    for (const std::string& secret : whole.secrets) {
      text = replace_all(text, secret, withheld(secret));
    }
    return change_digests(own_secrets::clean(text), seal);
  });
  return clean;
}

void learn_secrets_under(const std::string& key, const Json& value) {
  std::vector<std::string> words;
  if (value.is_string()) words.push_back(value);
  for (std::size_t i = 0; value.is_array() && i < value.size(); ++i) {
    if (value[i].is_string()) words.push_back(value[i]);
    if (value[i].is_structured()) learn_secrets_under(key, value[i]);
  }
  own_secrets::learn_command(words);
  if (!value.is_object()) return;
  for (const auto& [name, member] : value.items()) {
    if (key != "env") {
      learn_secrets_under(name, member);
    } else {
      own_secrets::learn_variable(name, text_of_variable(member));
    }
  }
}

bool keep_figures(Json& value, const std::string& key) {
  static const RE2 quantity(
      R"(([\d.]+ ?(us|ms|s|min|h|d|%|[kKMGT]?i?B(/s)?|[kMGT]bit(/s)?)[.:,\d]*)+|)"
      R"(all_(reduce|gather|to_all)|reduce_scatter|broadcast|sendrecv|mpi|nccl)");
  if (key == "env" || key == "explanations" || key == "zones") return false;
  if (value.is_string()) return RE2::FullMatch(value.get<std::string>(), quantity);
  if (!value.is_structured()) return true;
  Json kept = value.is_array() ? Json::array() : Json::object();
  for (const auto& member : value.items()) {
    if (!keep_figures(member.value(), member.key())) continue;
    (value.is_array() ? kept[kept.size()] : kept[member.key()]) = member.value();
  }
  value = kept;
  return !value.empty();
}

}  // namespace

void learn_recipe_secrets(const Json& recipe) { learn_secrets_under("", recipe); }

Json recipe_without_secrets(const Json& recipe) {
  return part_without_secrets(recipe, "", recipe, seal_digest);
}

Placement placement_without_secrets(Placement placement, const Json& recipe) {
  placement.env =
      part_without_secrets(placement.env, "env", recipe, seal_digest).get<Environment>();
  // The verdict compares two pilots' settings as text.
  const auto alike_in_every_pilot = [](std::string_view digest) {
    return comparable_digest(digest).value_or("");
  };
  placement.settings =
      part_without_secrets(placement.settings, "", recipe, alike_in_every_pilot).get<Settings>();
  return placement;
}

std::optional<bool> are_same_but_for_seals(const std::string& one, const std::string& other) {
  bool is_known = true;
  const auto opened = [&](std::string_view digest) {
    const std::optional<std::string> comparable = comparable_digest(digest);
    is_known = is_known && comparable;
    return comparable.value_or("");
  };
  const auto dropped = [](std::string_view) { return ""; };
  // An earlier release withheld less.
  const auto cleaned = [](const std::string& text) {
    Json value = try_json_text(text);
    if (value.is_discarded()) return text;
    change_texts(value, own_secrets::clean);
    return to_text(value);
  };
  const std::string left = cleaned(one);
  const std::string right = cleaned(other);
  if (change_digests(left, dropped) != change_digests(right, dropped)) return false;
  const bool same = change_digests(left, opened) == change_digests(right, opened);
  return is_known ? std::optional(same) : std::nullopt;
}

std::string figures_of_recipe(const std::string& text) {
  Json values = parse_toml("the stored recipe", text).values;
  return keep_figures(values, "") ? to_toml(values) : "";
}

}  // namespace shakedown
