#include <algorithm>
#include <functional>

#include "core/json.h"
#include "core/text.h"
#include "job/warmup.h"
#include "report/pilot_report.h"

namespace shakedown::report {
namespace {

struct CsvTable {
  std::string name;
  // The columns that tell one row from another.
  std::vector<std::string> identity;
  std::function<Json(const Evidence&, const Verdict&)> rows;
  bool is_long = false;
};

// Each of `rows` after the members of `common`.
void add_csv_rows(Json& table, const Json& common, const Json& rows) {
  for (const Json& row : rows) {
    table.push_back(common);
    table.back().update(row);
  }
}

Json csv_verdict(const Evidence&, const Verdict& verdict) { return Json::array({verdict}); }

Json csv_runs(const Evidence&, const Verdict& verdict) {
  Json rows = Json::array();
  if (verdict.baseline) add_csv_rows(rows, {{"placement", baseline_name}}, verdict.baseline->runs);
  add_csv_rows(rows, {{"placement", candidate_name}}, verdict.candidate.runs);
  return rows;
}

Json csv_steps(const Evidence& evidence, const Verdict&) {
  Json rows = Json::array();
  const job::Warmup warmup(evidence);
  for (const JobRun& run : evidence.runs) {
    const std::size_t first = rows.size();
    const std::size_t dropped = warmup.of(run);
    add_csv_rows(rows, {{"placement", run.placement}, {"repetition", run.repetition}},
                 run.log.records);
    for (std::size_t i = first; i < rows.size(); ++i) rows[i]["warmup"] = i - first < dropped;
  }
  return rows;
}

Json csv_checks(const Evidence& evidence, const Verdict&) {
  Json rows = Json::array();
  if (!evidence.preflight) return rows;
  for (const HostHealth& host : evidence.preflight->hosts) {
    add_csv_rows(rows, {{"host", host.name}}, host.checks);
  }
  return rows;
}

Json csv_collectives(const Evidence& evidence, const Verdict&) {
  Json rows = Json::array();
  const auto add = [&](const std::string& placement, const CollectiveSweep& sweep,
                       const char* storage) {
    add_csv_rows(
        rows, {{"placement", placement}, {"storage", storage}, {"backend", name_of(sweep.backend)}},
        sweep.rows);
  };
  for (const CollectiveSweep& sweep : evidence.sweeps) add(sweep.placement, sweep, "off");
  for (const StorageResult& storage : evidence.storage) {
    if (storage.loaded_sweep) add(storage.placement, *storage.loaded_sweep, "on");
  }
  return rows;
}

const std::vector<CsvTable>& csv_tables() {
  const auto links = [](std::vector<Link> NetResult::*which) {
    return [which](const Evidence& evidence, const Verdict&) {
      return evidence.net ? Json(*evidence.net.*which) : Json::array();
    };
  };
  const auto records = [](auto which) {
    return [which](const Evidence& evidence, const Verdict&) { return Json(evidence.*which); };
  };
  static const std::vector<CsvTable> tables = {
      {"verdict", {}, csv_verdict},
      {"runs", {"placement", "source"}, csv_runs},
      {"checks", {"host", "name"}, csv_checks},
      {"zone-pairs", {"from", "to"}, links(&NetResult::zone_pairs)},
      {"collectives", {"placement", "storage", "collective", "size_bytes"}, csv_collectives},
      {"storage", {"placement"}, records(&Evidence::storage)},
      {"drills", {"placement"}, records(&Evidence::drills)},
      {"pairs", {}, links(&NetResult::pairs), true},
      {"steps", {}, csv_steps, true}};
  return tables;
}

// A spreadsheet would run text that starts like a formula; the apostrophe keeps it text.
std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (!value.is_string()) return to_text(value);
  std::string text = value;
  const std::string_view start = trim(text).substr(0, 1);
  if (!start.empty() && contains("=+-@", start)) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

// Nested keys are joined by dots. A list keeps its words, and leaves its records to their tables.
void flatten_for_csv(const Json& value, const std::string& key, Json& cells) {
  if (value.is_object()) {
    for (const auto& member : value.items()) {
      flatten_for_csv(member.value(), key.empty() ? member.key() : key + "." + member.key(), cells);
    }
  } else if (value.is_array()) {
    std::vector<std::string> words;
    for (const Json& item : value) {
      if (item.is_string()) words.push_back(item);
      if (item.contains("text")) words.push_back(item["text"]);
    }
    if (!words.empty()) cells[key] = join(words, "; ");
  } else {
    cells[key] = value;
  }
}

std::string csv_line(const Json& values) {
  std::vector<std::string> cells;
  for (const Json& value : values) cells.push_back(csv_cell(value));
  return join(cells, ",") + "\n";
}

std::string wide_csv(const Json& rows) {
  Json empty_row = Json::object();
  for (const Json& row : rows) {
    for (const auto& cell : row.items()) empty_row[cell.key()] = nullptr;
  }
  Json columns;
  for (const auto& cell : empty_row.items()) columns.push_back(cell.key());
  std::string csv = rows.empty() ? "" : csv_line(columns);
  for (const Json& row : rows) {
    Json cells = empty_row;
    cells.update(row);
    csv += csv_line(cells);
  }
  return csv;
}

std::string long_csv(const CsvTable& table, Json rows) {
  std::string csv;
  for (Json& row : rows) {
    std::vector<std::string> identity;
    for (const std::string& key : table.identity) {
      identity.push_back(row[key].is_string() ? row[key].get<std::string>() : to_text(row[key]));
      row.erase(key);
    }
    for (const auto& cell : row.items()) {
      csv += csv_line(Json::array({table.name, join(identity, " "), cell.key(), cell.value()}));
    }
  }
  return csv;
}

}  // namespace

std::vector<std::string> csv_table_names() {
  std::vector<std::string> names(csv_tables().size());
  std::ranges::transform(csv_tables(), names.begin(), &CsvTable::name);
  return names;
}

std::string csv_report(const Evidence& evidence, const Verdict& verdict,
                       const std::optional<std::string>& table) {
  std::string csv = "table,row,key,value\n";
  for (const CsvTable& known : csv_tables()) {
    if (table ? known.name != table : known.is_long) continue;
    Json rows = Json::array();
    for (const Json& row : known.rows(evidence, verdict))
      flatten_for_csv(row, "", rows.emplace_back(Json::object()));
    if (table) return wide_csv(rows);
    csv += long_csv(known, rows);
  }
  return csv;
}

}  // namespace shakedown::report
