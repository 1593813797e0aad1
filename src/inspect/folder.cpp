#include <algorithm>
#include <filesystem>

#include "core/json.h"
#include "core/text.h"
#include "document/table.h"
#include "inspect/inspections.h"

namespace shakedown::inspect {
namespace {

// Hidden entries are passed over, and so are pipes and devices, which may never end.
void find_files_to_inspect(const std::filesystem::path& folder, std::vector<std::string>& files) {
  std::error_code fault;
  std::filesystem::directory_iterator entry(folder, fault);
  for (; !fault && entry != std::filesystem::directory_iterator(); entry.increment(fault)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) continue;
    if (entry->is_directory(ignored)) {
      if (!entry->is_symlink(ignored)) find_files_to_inspect(entry->path(), files);
    } else if (!entry->is_other(ignored)) {
      files.push_back(entry->path().string());
    }
  }
  // Reading it gives the reason.
  if (fault) files.push_back(folder.string());
}

// The answer's first paragraph after its kind, on one line.
std::string gist_of_inspection(std::string_view text) {
  constexpr std::size_t enough = 80;
  std::string gist;
  for (const std::string_view line : split(text.substr(text.find('\n') + 1), '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.empty() || gist.size() > enough) break;
    gist += (gist.empty() ? "" : "; ") + join({words.begin(), words.end()}, " ");
  }
  return gist;
}

// The network that NCCL used leads, since a fallback matters more than any count.
std::string folder_line_of(const Reply& one) {
  const Json& summary = one.json.at("summary");
  const auto proof = summary.find("transport");
  std::string lead;
  if (proof != summary.end() && proof->contains("finding")) {
    lead = "transport " + proof->at("state").get<std::string>() + ": " +
           proof->at("finding").get<std::string>() + "; ";
  }
  return lead + gist_of_inspection(one.text);
}

}  // namespace

Reply inspect_folder(const std::string& folder,
                     const std::function<Reply(const std::string&)>& inspect_one) {
  std::vector<std::string> paths;
  find_files_to_inspect(folder, paths);
  std::ranges::sort(paths, natural_less);
  Reply reply;
  Json files = Json::array();
  Json unread = Json::array();
  Table found;
  Table refused;
  for (const std::string& path : paths) {
    const std::string name = std::filesystem::path(path).lexically_relative(folder).string();
    try {
      if (name.ends_with(".md")) {
        throw bad_input({path}, "a note in Markdown may only quote a log",
                        "inspect it by its name if it holds one");
      }
      const Reply one = inspect_one(path);
      files.push_back(
          {{"file", name}, {"kind", one.json.at("kind")}, {"summary", one.json.at("summary")}});
      found.rows.push_back({name, one.json.at("kind").get<std::string>(), folder_line_of(one)});
      for (const std::string& warning : one.warnings) {
        reply.warnings.push_back(contains(warning, name) ? warning : name + ": " + warning);
      }
    } catch (const Error& error) {
      const std::size_t line = error.where.line;
      unread.push_back({{"file", name},
                        {"line", line == 0 ? Json() : Json(line)},
                        {"cause", error.what()},
                        {"next_step", error.next_step}});
      refused.rows.push_back({to_string(Location{name, line}), error.what()});
    }
  }
  if (files.empty()) {
    throw bad_input(
        {folder},
        paths.empty() ? "the folder has no files"
                      : "no file in the folder could be read; " + join(refused.rows.front(), ": "),
        "name a folder of logs, or inspect one file to see what is read");
  }
  reply.json = {{"kind", "folder"}, {"summary", {{"files", files}, {"unread", unread}}}};
  reply.text = to_terminal(found);
  if (!unread.empty()) reply.text += "\nNot read:\n" + to_terminal(refused);
  return reply;
}

}  // namespace shakedown::inspect
