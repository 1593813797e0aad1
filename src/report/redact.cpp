#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "report/pilot_report.h"
#include "stages/preflight/health/judge.h"

namespace shakedown::report {
namespace {

using FieldNames = std::set<std::string, std::less<>>;

// Fields that hold one of shakedown's own terms, or a zone.
const FieldNames term_fields = {
    "placement",     "stage",     "state",        "kind",      "rule",    "backend",
    "collective",    "framework", "transport",    "gpudirect", "signal",  "fault",
    "recovered_by",  "expected",  "zone",         "from_zone", "to_zone", "outcome",
    "required_zone", "allow",     "mpi_transport"};

// Fields in which shakedown writes sentences of its own, and sets others' words in quotes.
const FieldNames sentence_fields = {
    "next_step", "finding",        "notes",          "what",         "library",      "path",
    "stand_in",  "backend_reason", "straggler_note", "machine_type", "instance_type"};
const FieldNames sentence_fields_by_record = {"order.text",   "faults.cause",     "skipped.why",
                                              "hosts.why",    "not_measured.why", "job.source",
                                              "tests.purpose"};

// Harmless under any key: small numbers, and the usual values of settings and of tuning variables.
bool is_common_value(const std::string& text) {
  static const RE2 common(
      R"((?i)|\d{1,5}|\d+(\.\d+)? ?(steps?|s|ms|min)|baseline|candidate|[bt]?f(p|loat)?(8|16|32)|)"
      R"(socket|ib|efa|tcp|ofi|ring|tree|simple|ll|ll128|warn|info|trace|true|false|job|other|)"
      R"(rendezvous|storage|reachable|monitoring|probes|s3|data|tensor|pipeline|expert|context|[tpdce]p)");
  return RE2::FullMatch(text, common);
}

// A text stands under `key`, in a record or a map that stands under `parent`.
struct TextPlace {
  std::string parent;
  std::string key;
  // The text is itself a key of the map.
  bool is_key = false;
};
using ChangeText = std::function<void(std::string&, const TextPlace&)>;

// The parent of the fields of a check that the user did not write.
constexpr const char* own_check = "a built-in check";

// A type that is not known here does not compile, so no new field can slip past.
template <typename T>
void change_texts(T& value, const TextPlace& place, const ChangeText& change) {
  if constexpr (std::is_same_v<T, std::string>) {
    change(value, place);
  } else if constexpr (std::is_same_v<T, Json>) {
    value = nullptr;
  } else if constexpr (HasFields<T>) {
    std::string parent = place.key;
    if constexpr (std::is_same_v<T, CheckResult>) {
      static const std::vector<std::string> own_checks = preflight::health_check_names();
      if (std::ranges::count(own_checks, value.name) > 0) parent = own_check;
    }
    for_each_field(value, [&]<typename Field>(const char* name, Field& field) {
      change_texts(field, is_a<Field, Flat> ? place : TextPlace{parent, name}, change);
    });
  } else if constexpr (requires { value.has_value(); }) {
    if (value) change_texts(*value, place, change);
  } else if constexpr (json_step::KeyedByText<T>) {
    T changed;
    for (auto& [name, member] : value) {
      std::string key = name;
      change_texts(member, {place.key, key}, change);
      change(key, {place.key, "", true});
      changed[key] = std::move(member);
    }
    value = std::move(changed);
  } else if constexpr (std::ranges::range<T>) {
    for (auto& item : value) change_texts(item, place, change);
  } else {
    static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T> || !unit_suffix<T>().empty());
  }
}

class Redactor {
 public:
  // Hosts are numbered in the order in which they are met.
  void learn(const std::string& text, const TextPlace& place) {
    static const RE2 host_key{R"((\w+_)?(hosts?|hostname|spares?|replacement|partners?|victim))"};
    if (RE2::FullMatch(place.key, host_key) || (place.parent == "hosts" && place.key == "name")) {
      add_host(text);
    }
    if (place.key.ends_with("zone")) zones_.insert(text);
  }

  void redact(std::string& text, const TextPlace& place) {
    text = place.is_key ? allowed_key(place.parent, text)
                        : allowed_text(text, place.parent, place.key);
  }

 private:
  void add_host(const std::string& name) {
    if (hosts_.contains(to_lower(name))) return;
    const std::string alias = fmt::format("host-{}", ++host_count_);
    hosts_[to_lower(name)] = alias;
    const std::string first_label = to_lower(name.substr(0, name.find('.')));
    if (!parse_integer(first_label)) hosts_.emplace(first_label, alias);
  }

  // Equal texts stay equal and others differ, so that the verdict stays the same.
  std::string numbered(const std::string& text) {
    return fmt::format("[withheld {}]", others_.emplace(text, others_.size() + 1).first->second);
  }

  std::string allowed_key(const std::string& record, const std::string& key) {
    static const RE2 tuning_variable("(NCCL|RCCL|FI|OFI|UCX|GLOO|CUDA|TORCH|OMP)_[A-Z0-9_]+");
    if (record == "paths") return allowed_text(key, "", "host");
    return record == "env" && !RE2::FullMatch(key, tuning_variable) ? numbered(key) : key;
  }

  std::string allowed_text(const std::string& text, const std::string& parent,
                           const std::string& key) {
    const bool is_users = parent == "env" || parent == "settings" || parent == "paths";
    if (key == "name" && (text == baseline_name || text == candidate_name)) return text;
    if (!is_users && term_fields.contains(key)) return text;
    if (parent == own_check && key == "name") return text;
    if (zones_.contains(text) && (parent == "zone_pairs" || parent == "flows")) return text;
    if (const auto host = hosts_.find(to_lower(text)); host != hosts_.end()) return host->second;
    if (is_common_value(text) && parent != "env") return text;
    if (parent == "env")
      return allowed_key("env", key) == key && is_common_value(text) ? text : numbered(text);
    const auto is_zone = [&](std::string_view part) { return zones_.contains(part); };
    if (key == "uncharged" && std::ranges::all_of(split(text, '>'), is_zone)) return text;
    const bool is_sentence = parent == own_check || parent == "versions" ||
                             sentence_fields.contains(key) ||
                             sentence_fields_by_record.contains(parent + "." + key);
    return is_sentence && !is_users ? allowed_words(text) : numbered(text);
  }

  // Plain words, short figures and zones stay. What is quoted goes, and so do addresses and paths.
  std::string allowed_words(std::string text) const {
    static const RE2 quoted(R"re((?s)".*")re");
    static const RE2 parts(R"(([^\w./:=@+-]*)([\w./:=@+-]*[\w/]|.?))");
    static const RE2 allowed(
        R"([A-Za-z]{1,14}(-[a-z]{1,12}){0,2}|--[a-z-]+|(NCCL|FI)_[A-Z_]+|[A-Z]{1,2}\d{1,3}|p\d\d|)"
        R"(v?\d{1,6}(\.\d{1,3}){0,2}[A-Za-z]{0,4}|\d\d:\d\d(:\d\d)?|[A-Za-z]{1,4}/s|)"
        R"([a-z]\d[a-z\d-]*\.\d+xlarge|[[:punct:]]?)");
    RE2::GlobalReplace(&text, quoted, "[withheld]");
    std::string kept;
    re2::StringPiece rest(text);
    for (std::string gap, word; !rest.empty() && RE2::Consume(&rest, parts, &gap, &word);) {
      if (gap.empty() && word.empty()) break;
      auto host = hosts_.find(to_lower(word));
      if (host == hosts_.end())
        host = hosts_.find(to_lower(word.substr(0, word.find_first_of(".:"))));
      if (host != hosts_.end() && !zones_.contains(word)) {
        word = host->second;
      } else if (!zones_.contains(word) && !RE2::FullMatch(word, allowed)) {
        word = "[withheld]";
      }
      kept.append(gap).append(word);
    }
    return kept;
  }

  std::map<std::string, std::string> hosts_;
  int host_count_ = 0;
  FieldNames zones_;
  std::map<std::string, std::size_t> others_;
};

}  // namespace

Evidence redacted(const Evidence& evidence, const std::string& recipe) {
  // Through its stored form, which drops every member that is not among the fields.
  auto result = Json(evidence).get<Evidence>();
  Redactor redactor;
  change_texts(result, {}, std::bind_front(&Redactor::learn, &redactor));
  change_texts(result, {}, std::bind_front(&Redactor::redact, &redactor));
  // An empty one would mean imported logs.
  result.plan.recipe = "# Only the recipe's figures are shown.\n" + recipe;
  return result;
}

}  // namespace shakedown::report
