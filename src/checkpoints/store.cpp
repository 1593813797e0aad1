#include "checkpoints/store.h"

#include <fmt/format.h>
#include <zlib.h>

#include "checkpoints/host/order.h"
#include "core/json.h"
#include "core/text.h"
#include "os/random_token.h"
#include "records/digest.h"

namespace shakedown::checkpoints {
namespace {

constexpr int rclone_found_no_folder = 3;
constexpr int program_not_found = 127;

std::string last_words_of(const os::Finished& finished) {
  const std::string said = finished.errors.empty() ? finished.output : finished.errors;
  // rclone puts the reason at the end of a long line.
  constexpr std::size_t longest = 240;
  const std::string_view line = split(trim(said), '\n').back();
  if (line.size() <= longest) return std::string(line);
  const std::size_t part = line.find(": ", line.size() - longest);
  return std::string(line.substr(part == std::string_view::npos ? 0 : part + 2));
}

// For a machine without the key that sealed the command. One byte gives no password away, since
// one guess in 256 matches it.
std::string command_check(const std::string& id, const std::string& command) {
  const std::string text = id + command;
  return fmt::format("{:02x}",
                     ::crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()) % 256);
}

bool is_same_command(const CopyOwner& owner, const std::string& command) {
  const std::optional<std::string> sealed = comparable_digest(owner.command);
  if (sealed) return sealed == comparable_digest(short_digest(command));
  return owner.command_check == command_check(owner.id, command);
}

bool is_made_by_this_job(const StoredCopy& copy, const CheckpointList& local,
                         const CheckpointOptions& options) {
  const CopyOwner& owner = copy.owner;
  const JobIdentity& job = options.job;
  if (lists(local, copy.checkpoint)) return true;
  const bool is_by_hand = owner.run.empty() || job.run.empty();
  return owner.folder == options.folder &&
         (is_by_hand || owner.run == job.run || is_same_command(owner, job.command));
}

Error refusal_of_store(const StoredCopy& newest, const CheckpointOptions& options,
                       const std::string& url) {
  const std::string by = newest.owner.folder == options.folder
                             ? "with another command and another --out"
                             : "from the folder " + in_quotes(newest.owner.folder);
  return bad_input({"--durable"},
                   fmt::format("{} may be another job's: its newest copy, {}, was made {}", url,
                               newest.checkpoint.name, by),
                   "give a new job a place of its own; if these are this job's checkpoints, add "
                   "--durable-claim to go on from them");
}

}  // namespace

Seconds limit_for_copying(const Checkpoint& checkpoint) {
  return Seconds{600} + Bytes{checkpoint.size_bytes} / Bandwidth{8e6};
}

std::vector<StoredCopy> Store::list(const std::string& key) {
  const std::string here = site_.scratch() + "/manifests";
  copy_folder(url_of("manifests"), here, "", Seconds{90});
  std::vector<StoredCopy> copies = site_.call("read_manifests", {{"folder", here}, {"key", key}});
  sort_oldest_first(copies, &StoredCopy::checkpoint);
  return copies;
}

// Without its marker a copy that was cut short looks unfinished to the job too.
void Store::copy_checkpoint(const std::string& from, const std::string& to,
                            const Manifest& manifest, bool with_marker) {
  const Checkpoint& checkpoint = manifest.checkpoint;
  const Seconds limit = limit_for_copying(checkpoint);
  const std::string name = "/" + checkpoint.name;
  const std::string marker = "/" + checkpoint.marker.value_or("");
  if (manifest.is_folder) {
    const bool marker_is_inside = marker.starts_with(name + "/");
    copy_folder(from + name, to + name, marker_is_inside ? marker.substr(name.size() + 1) : "",
                limit);
  } else {
    copy_file(from + name, to + name, limit);
  }
  if (with_marker && checkpoint.marker) copy_file(from + marker, to + marker, limit);
}

void Store::upload(const std::string& folder, const Manifest& manifest) {
  copy_checkpoint(folder, url_of(manifest.key), manifest, false);
  const auto is_marker = [&](const ListedFile& file) {
    return file.path == manifest.checkpoint.marker;
  };
  if (!std::ranges::all_of(manifest.files, is_marker)) {
    compare_sizes(manifest.key, {manifest}, false);
  }
  if (const std::optional<std::string>& marker = manifest.checkpoint.marker) {
    copy_file(folder + "/" + *marker, url_of(manifest.key + "/" + *marker), Seconds{600});
  }
}

void Store::commit(const StoredCopy& copy) {
  const std::string path = site_.scratch() + "/manifest.json";
  site_.call("write_manifest", {{"path", path}, {"copy", copy}});
  copy_file(path, url_of("manifests/" + copy.key + ".json"), Seconds{600});
}

std::optional<std::string> Store::restore(const std::string& folder, const Manifest& whole,
                                          const std::vector<Manifest>& parts) {
  const std::string download = folder + "/" + restoring_folder + "/" + whole.key;
  for (const Manifest& part : parts) {
    if (!part.key.empty()) copy_checkpoint(url_of(part.key), download, part, true);
  }
  return site_
      .call_until_done("install_checkpoint", {{"folder", folder}, {"manifest", whole}},
                       limit_for_copying(whole.checkpoint))
      .at("damage")
      .get<std::optional<std::string>>();
}

CopyTool tool_for(const DurableOptions& options) {
  return options.tool.value_or(options.url.starts_with("s3://") ? CopyTool::aws : CopyTool::rclone);
}

std::string shown_url(const DurableOptions& options) {
  const std::string& url = options.url;
  const std::size_t settings = url.find(',');
  const std::size_t path = url.rfind(':');
  if (path == std::string::npos || settings > path) return url;
  return url.substr(0, settings) + url.substr(path);
}

std::string Store::url_of(const std::string& path) const {
  const std::string& url = options_.url;
  return url + (url.ends_with('/') || url.ends_with(':') ? "" : "/") + path;
}

std::string Store::run_tool(Words words, Seconds limit, bool may_be_absent) {
  const std::string& tool = name_of(tool_for(options_));
  // Left alone, rclone tries for many minutes. Trying again is the caller's business.
  const Words own =
      is_aws() ? Words{"--cli-connect-timeout=10"}
               : Words{"--retries=1", "--low-level-retries=3", "--contimeout=10s", "--copy-links"};
  words.insert(words.begin(), tool);
  words.insert(words.end(), own.begin(), own.end());
  words.insert(words.end(), options_.arguments.begin(), options_.arguments.end());
  const os::Finished finished = site_.run({.argv = words, .env = {{"AWS_PAGER", ""}}}, limit);
  const int code = finished.status.value_or(os::ExitStatus{.code = -1}).code;
  if (code == 0 || (may_be_absent && !is_aws() && code == rclone_found_no_folder)) {
    return finished.output;
  }
  if (code == program_not_found) {
    throw could_not_run(last_words_of(finished), "install " + tool + " where the folder is seen");
  }
  const std::string url = shown_url(options_);
  throw could_not_run(
      finished.status
          ? fmt::format("{} failed on {}: {}", tool, url,
                        replace_all(last_words_of(finished), options_.url, url))
          : fmt::format("{} did not finish with {} in {}", tool, url, format_duration(limit)),
      fmt::format("check the store's address, your credentials and the room there, with: {} {}",
                  is_aws() ? "aws s3 ls" : "rclone lsf", shell_quote(url)));
}

void Store::copy_file(const std::string& from, const std::string& to, Seconds limit) {
  run_tool(is_aws() ? Words{"s3", "cp", "--only-show-errors", from, to} : Words{"copyto", from, to},
           limit);
}

void Store::copy_folder(const std::string& from, const std::string& to, const std::string& except,
                        Seconds limit) {
  Words words = {"copy", from, to};
  if (is_aws()) words = {"s3", "sync", "--only-show-errors", from, to};
  if (!except.empty()) words.push_back((is_aws() ? "--exclude=" : "--exclude=/") + except);
  run_tool(words, limit, true);
}

void Store::compare_sizes(const std::string& key, const std::vector<Manifest>& parts,
                          bool with_markers) {
  const std::string copy = key + "/";
  const std::string listing =
      run_tool(is_aws() ? Words{"s3", "ls", "--recursive", url_of(copy)}
                        : Words{"lsf", "-R", "--files-only", "--format=sp", url_of(copy)},
               Seconds{600});
  // "2027-01-15 11:30:00   SIZE PREFIX/KEY/PATH", or "SIZE;PATH".
  std::map<std::string, std::optional<std::int64_t>> sizes;
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> fields = is_aws() ? split_words(line) : split(line, ';');
    const std::size_t before = is_aws() ? line.find(copy) : line.find(';');
    if (before == std::string_view::npos || fields.size() < (is_aws() ? 4U : 2U)) continue;
    sizes[std::string(line.substr(before + (is_aws() ? copy.size() : 1)))] =
        parse_integer(fields[is_aws() ? 2 : 0]);
  }
  for (const Manifest& part : parts) {
    for (const ListedFile& file : part.files) {
      const std::string path = (part.key + "/" + file.path).substr(copy.size());
      if (!with_markers && file.path == part.checkpoint.marker) continue;
      if (sizes[path] == static_cast<std::int64_t>(file.size_bytes)) continue;
      throw could_not_run(
          fmt::format("{} lacks {} or has it at another size, though {} copied it",
                      shown_url(options_), path, name_of(tool_for(options_))),
          "check that all hosts see the same store, and any filter among the tool's arguments");
    }
  }
}

Ownership find_own_copies(std::vector<StoredCopy> stored, const CheckpointList& local,
                          const CheckpointOptions& options) {
  const DurableOptions& durable = options.durable;
  const std::string url = shown_url(durable);
  std::set<std::string> ids;
  std::string id;
  const StoredCopy* last_owned = nullptr;
  for (const StoredCopy& copy : stored) {
    if (copy.owner.id.empty()) continue;
    if (last_owned == nullptr || last_owned->checkpoint.changed_s <= copy.checkpoint.changed_s) {
      last_owned = &copy;
    }
    if (is_made_by_this_job(copy, local, options)) ids.insert(id = copy.owner.id);
  }
  if (ids.empty() && last_owned != nullptr) {
    if (!durable.claim) throw refusal_of_store(*last_owned, options, url);
    ids.insert(id = last_owned->owner.id);
  }
  Ownership found;
  const auto is_anothers = [&](const StoredCopy& copy) {
    return !copy.owner.id.empty() && !ids.contains(copy.owner.id);
  };
  const auto is_in_the_folder = [&](const StoredCopy& copy) {
    return std::ranges::any_of(local, [&](const Checkpoint& each) {
      return each.name == copy.checkpoint.name && each.size_bytes == copy.checkpoint.size_bytes;
    });
  };
  if (std::erase_if(stored, is_anothers) > 0) {
    found.warning = url + " also holds another job's copies, which are not used";
  } else if (!stored.empty() && ids.empty() && !durable.claim && !options.job.run.empty() &&
             std::ranges::none_of(stored, is_in_the_folder)) {
    found.warning = fmt::format(
        "an earlier release wrote the copies in {}, so they do not say whose they are; they are "
        "taken for this job's",
        url);
  }
  if (id.empty()) id = os::random_token(16);
  found.owner = {id, options.folder, options.job.run,
                 seal_digest(short_digest(options.job.command)),
                 command_check(id, options.job.command)};
  found.copies = std::move(stored);
  sort_oldest_first(found.copies, &StoredCopy::checkpoint);
  return found;
}

}  // namespace shakedown::checkpoints
