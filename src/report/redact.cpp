#include "report/redact.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/json.h"
#include "core/text.h"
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

class Redactor {
 public:
  // Hosts are numbered in the order in which they are met.
  void learn(const Json& value, const std::string& key) {
    static const RE2 host_key{R"((\w+_)?(hosts?|hostname|spares?|replacement|partners?|victim))"};
    if (value.is_string() && RE2::FullMatch(key, host_key)) add_host(value);
    if (value.is_string() && key.ends_with("zone")) zones_.insert(value.get<std::string>());
    if (!value.is_structured()) return;
    for (const auto& member : value.items()) {
      const bool inherits = value.is_array() || (key == "hosts" && member.key() == "name");
      learn(member.value(), inherits ? key : member.key());
    }
  }

  // `value` stands under `key` in a record that stands under `parent`.
  void apply(Json& value, const std::string& parent, const std::string& key) {
    if (value.is_string()) value = allowed_text(value, parent, key);
    if (value.is_array()) {
      for (Json& item : value) apply(item, parent, key);
    }
    if (!value.is_object()) return;
    const bool is_own_check =
        key == "checks" && std::ranges::count(own_checks_, value.value("name", "")) > 0;
    Json allowed = Json::object();
    for (const auto& member : value.items()) {
      apply(member.value(), is_own_check ? own_check : key, member.key());
      allowed[allowed_key(key, member.key())] = std::move(member.value());
    }
    value = std::move(allowed);
  }

 private:
  static constexpr const char* own_check = "a built-in check";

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

  const std::vector<std::string> own_checks_ = preflight::health_check_names();
  std::map<std::string, std::string> hosts_;
  int host_count_ = 0;
  FieldNames zones_;
  std::map<std::string, std::size_t> others_;
};

// A field that does not read back as it was written is an enumeration, and holds our own term.
void restore_enumerations(Json& hidden, const Json& read_back, const Json& original) {
  if (hidden.is_string() && hidden != read_back) hidden = original;
  if (!hidden.is_structured()) return;
  for (std::size_t i = 0; hidden.is_array() && i < hidden.size(); ++i) {
    restore_enumerations(hidden[i], read_back.at(i), original.at(i));
  }
  if (!hidden.is_object()) return;
  for (const auto& [key, member] : original.items()) {
    if (hidden.contains(key)) restore_enumerations(hidden[key], read_back.at(key), member);
  }
}

}  // namespace

Evidence redacted(const Evidence& evidence, const std::string& recipe) {
  const Json original = evidence;
  Json hidden = original;
  Redactor redactor;
  redactor.learn(original, "");
  redactor.apply(hidden, "", "");
  restore_enumerations(hidden, hidden.get<Evidence>(), original);
  auto result = hidden.get<Evidence>();
  // An empty one would mean imported logs.
  result.plan.recipe = "# Only the recipe's figures are shown.\n" + recipe;
  return result;
}

}  // namespace shakedown::report
