#include "stages/preflight/files.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "formats/hosts/host_tools.h"
#include "os/files.h"

namespace shakedown::preflight {
namespace {

// It starts each saved file, and is followed on its line by what the output itself cannot tell.
constexpr std::string_view saved_output_mark = "# shakedown preflight ";

std::vector<os::Path> visible_entries(const os::Path& folder) {
  std::error_code error;
  std::vector<os::Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(entry.path());
  }
  if (error) {
    throw bad_input({folder.string()}, "cannot be read as a folder: " + error.message(),
                    "name a folder that holds a folder for each host");
  }
  std::ranges::sort(entries, natural_less, [](const os::Path& path) { return path.string(); });
  return entries;
}

bool looks_like_kernel_log(const std::string& text) {
  static const RE2 line(
      R"((?m)^(<\d+>)?\[ *\d+\.\d{6}\] |^\[\w{3} \w{3} +\d+ [\d:]{8} \d{4}\] | kernel: )"
      R"(|^\d{4}-\d\d-\d\dT[\d:]{8},\d{6}[+-]|NVRM: Xid|SXid \()");
  return RE2::PartialMatch(text, line);
}

// One file may hold the output of several tools.
std::vector<std::string> tools_behind(const std::string& text) {
  std::vector<std::string> tools;
  if (formats::claims_nvidia_smi(text)) tools.push_back(host_tool::nvidia_smi);
  if (formats::claims_dcgm(text)) tools.push_back(host_tool::dcgmi);
  if (formats::claims_xid(text) || looks_like_kernel_log(text)) tools.push_back(host_tool::dmesg);
  if (formats::claims_libfabric(text)) {
    tools.push_back(host_tool::fi_info);
    auto source = TextSource::from_string("libfabric", text);
    if (formats::read_libfabric(source).tool == host_tool::fi_pingpong) {
      tools.push_back(host_tool::fi_pingpong);
    }
  }
  if (contains(text, "\"neuron_device\"") || contains(text, "| NEURON |")) {
    tools.push_back(host_tool::neuron_ls);
  }
  return tools;
}

void read_own_saved_file(const os::Path& file, const std::string& text, HostOutput& host) {
  const std::size_t line_end = std::min(text.find('\n'), text.size());
  try {
    const Json head = parse_json_text(text.substr(0, line_end).substr(saved_output_mark.size()));
    if (head.contains("notes")) {
      const std::string name = host.host.name;
      head.at("host").get_to(host.host);
      host.host.name = name;
      host.notes = head.at("notes").get<HostNotes>();
      return;
    }
    host.tools.push_back(head.get<ToolOutput>());
    host.tools.back().text = text.substr(std::min(line_end + 1, text.size()));
  } catch (const Json::exception&) {
    throw bad_input({file.string(), 1}, "the line that preflight wrote is damaged",
                    "restore the file, or run preflight again");
  }
}

void read_saved_folder(const os::Path& folder, HostOutput& host,
                       std::vector<std::string>& warnings) {
  for (const os::Path& file : visible_entries(folder)) {
    if (std::filesystem::is_directory(std::filesystem::symlink_status(file))) {
      read_saved_folder(file, host, warnings);
      continue;
    }
    std::string text;
    std::vector<std::string> tools;
    try {
      if (std::filesystem::is_regular_file(file)) {
        text = own_secrets::clean(read_text(file.string()));
      }
      if (!text.starts_with(saved_output_mark)) tools = tools_behind(text);
    } catch (const Error& error) {
      warnings.push_back(fmt::format("{} is left out: {}", file.string(), error.what()));
      continue;
    }
    if (text.starts_with(saved_output_mark)) {
      read_own_saved_file(file, text, host);
    } else if (tools.empty()) {
      warnings.push_back(file.string() + " is left out: it holds no output that preflight knows");
    }
    for (const std::string& tool : tools) host.tools.push_back({.tool = tool, .text = text});
  }
}

}  // namespace

std::vector<HostOutput> read_saved_output(const os::Path& folder,
                                          std::vector<std::string>& warnings) {
  std::error_code absent;
  const bool is_own = std::filesystem::exists(folder / preflight_results_file, absent) &&
                      std::filesystem::is_directory(folder / raw_output_folder, absent);
  std::vector<HostOutput> hosts;
  for (const os::Path& entry : visible_entries(is_own ? folder / raw_output_folder : folder)) {
    if (!std::filesystem::is_directory(entry, absent)) {
      warnings.push_back(entry.string() + " is left out: it is in no host's folder");
      continue;
    }
    HostOutput& host = hosts.emplace_back();
    host.host.name = entry.filename().string();
    read_saved_folder(entry, host, warnings);
  }
  if (hosts.empty()) {
    throw bad_input({folder.string()}, "holds no host's folder",
                    "put each host's files in a folder of its name, such as gpu01/nvidia-smi.txt");
  }
  std::ranges::stable_sort(
      hosts, {}, [](const HostOutput& host) { return host.notes ? host.notes->position : 0; });
  return hosts;
}

void save_raw_output(const os::Path& folder, const std::vector<HostOutput>& hosts) {
  std::filesystem::remove_all(folder / raw_output_folder);
  os::make_private_folder(folder / raw_output_folder);
  for (const HostOutput& host : hosts) {
    const os::Path place = folder / raw_output_folder / replace_all(host.host.name, "/", "_");
    const auto save = [&](const std::string& name, const Json& head, const std::string& text) {
      // Not atomically: a sync for each file would take minutes on a thousand hosts.
      os::AppendFile(place / name)
          .append(fmt::format("{}{}\n{}", saved_output_mark, to_text(head), text));
    };
    save("host.txt", {{"host", host.host}, {"notes", host.notes}}, "");
    for (std::size_t i = 0; i < host.tools.size(); ++i) {
      const ToolOutput& run = host.tools[i];
      save(fmt::format("{:02}-{}.txt", i + 1, run.tool), run, run.text);
    }
  }
}

}  // namespace shakedown::preflight
