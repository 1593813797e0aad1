#include "formats/hosts/dcgm_results.h"

#include <re2/re2.h>

#include "core/text.h"

namespace shakedown::formats {
namespace {

// A string, a list of strings, or a list of objects, by DCGM's version.
void keep_dcgm_warnings(const JsonValue& warnings, std::vector<std::string>& messages) {
  for (const JsonValue& warning : warnings.is_array() ? warnings : JsonValue::array({warnings})) {
    const JsonValue& text = warning.is_object() ? member(warning, "warning") : warning;
    if (text.is_string()) keep_message(messages, text.get_ref<const std::string&>());
  }
}

// Severity 1 is something to watch, and 5 a setting. Error 29 is persistence mode.
std::optional<bool> dcgm_warnings_are_mild(const JsonValue& warnings) {
  std::optional<bool> mild;
  for (const JsonValue& warning : warnings.is_array() ? warnings : JsonValue::array({warnings})) {
    const JsonValue& severity = member(warning, "error_severity");
    const JsonValue& id = member(warning, "error_id");
    if (!severity.is_number() && id != 29) return std::nullopt;
    mild = mild.value_or(true) && (id == 29 || severity == 1 || severity == 5);
  }
  return mild;
}

void read_dcgm_result(const std::string& test, const JsonValue& json, DcgmOutput& output) {
  const std::optional<std::string> word = text_member(json, "status");
  if (!word) return;
  DcgmResult result{.test = test, .status = dcgm_status(*word).value_or(DcgmStatus::warn)};
  if (!dcgm_status(*word)) keep_message(result.messages, "unknown status " + in_quotes(*word));
  keep_dcgm_warnings(member(json, "warnings"), result.messages);
  result.is_mild = dcgm_warnings_are_mild(member(json, "warnings"));
  if (text_member(json, "entity_group").value_or("GPU") == "GPU") {
    for (const char* key : {"gpu_ids", "gpu_id", "entity_id"}) {
      if (result.gpus.empty()) result.gpus = dcgm_gpu_ids(member(json, key).dump());
    }
  }
  output.results.push_back(std::move(result));
}

void read_dcgm_metadata(const JsonValue& json, DcgmOutput& output) {
  if (const auto error = text_member(json, "runtime_error")) {
    keep_message(output.runtime_errors, *error);
  }
  if (const auto version = text_member(json, "version")) output.dcgm_version = printable(*version);
  if (const auto version = text_member(json, "Driver Version Detected")) {
    output.driver_version = printable(*version);
  }
}

void read_dcgm_run(const JsonValue& run, DcgmOutput& output) {
  for (const char* key : {"DCGM GPU Diagnostic", "DCGM Diagnostic"}) {
    const JsonValue& root = member(run, key);
    read_dcgm_metadata(root, output);
    for (const JsonValue& category : array_member(root, "test_categories")) {
      for (const JsonValue& test : array_member(category, "tests")) {
        const std::string name = printable(text_member(test, "name").value_or("unnamed"));
        for (const JsonValue& result : array_member(test, "results")) {
          read_dcgm_result(name, result, output);
        }
        read_dcgm_result(name, member(test, "test_summary"), output);
      }
    }
  }
  read_dcgm_metadata(run, output);
  read_dcgm_metadata(member(run, "metadata"), output);
}

}  // namespace

std::optional<DcgmStatus> dcgm_status(std::string_view word) {
  const std::string lower = to_lower(trim(word));
  if (lower == "pass") return DcgmStatus::pass;
  if (lower == "fail") return DcgmStatus::fail;
  if (lower == "warn" || lower == "warning") return DcgmStatus::warn;
  if (lower == "skip" || lower == "not run" || lower == "not_run") return DcgmStatus::skip;
  return std::nullopt;
}

std::vector<int> dcgm_gpu_ids(std::string_view text) {
  static const RE2 number(R"((\d{1,6})\d*)", RE2::Latin1);
  std::vector<int> ids;
  re2::StringPiece rest(text.data(), text.size());
  for (int id = 0; RE2::FindAndConsume(&rest, number, &id);) ids.push_back(id);
  return ids;
}

void read_dcgm_document(const ToolDocument& document, DcgmOutput& output) {
  read_dcgm_run(document.value, output);
  // As --iterations writes them.
  for (const JsonValue& run : array_member(document.value, "iterations")) {
    read_dcgm_run(run, output);
  }
  if (!document.whole) output.cut_off = true;
}

}  // namespace shakedown::formats
