#include "checkpoints/sharing.h"

#include "checkpoints/site.h"
#include "core/json.h"
#include "os/files.h"
#include "os/random_token.h"

namespace shakedown::checkpoints {
namespace {

struct Sighted {
  bool seen = false;
  bool has_parent = false;
};
SHAKEDOWN_FIELDS(Sighted, seen, has_parent)

std::vector<Sighted> look_for_file_from(Site& writer, const std::vector<Site*>& readers,
                                        const std::string& folder) {
  const std::string name = ".shakedown-probe-" + os::random_token(12);
  const auto probe = [&](Site& site, const char* action) {
    return site.call("probe_checkpoint_folder",
                     {{"folder", folder}, {"name", name}, {"do", action}});
  };
  probe(writer, "leave");
  std::vector<Sighted> found;
  try {
    for (Site* reader : readers) found.push_back(probe(*reader, "look"));
  } catch (const Error&) {
    probe(writer, "remove");
    throw;
  }
  probe(writer, "remove");
  return found;
}

}  // namespace

Sharing guess_sharing(const CheckpointOptions& options, const Hosts& hosts) {
  const os::Path folder = options.folder;
  std::error_code ignored;
  const bool seems_here = std::filesystem::exists(folder, ignored) ||
                          (folder.parent_path().has_relative_path() &&
                           std::filesystem::exists(folder.parent_path(), ignored));
  const bool here = options.seen_from == "auto" ? seems_here : options.seen_from == "here";
  return here || hosts.empty() ? Sharing::here : Sharing::hosts;
}

std::optional<Sharing> probe_sharing(const CheckpointOptions& options,
                                     const fleet::Launcher& launcher, const Hosts& hosts) {
  const Sharing guess = guess_sharing(options, hosts);
  const bool all_run_here = launcher.prefix.empty() && launcher.wrap.empty();
  if (options.seen_from == "here" || all_run_here || hosts.empty()) return guess;
  // The two ends of the rank order stand for all.
  Site first{launcher, {hosts.front()}};
  Site last{launcher, {hosts.back()}};
  std::vector<Site*> ends = {&first};
  if (hosts.size() > 1) ends.push_back(&last);
  try {
    if (guess == Sharing::here) {
      Site here;
      const std::vector<Sighted> found = look_for_file_from(here, ends, options.folder);
      // A container may know the folder by another path.
      if (std::ranges::all_of(found, &Sighted::seen) ||
          std::ranges::none_of(found, &Sighted::has_parent)) {
        return Sharing::here;
      }
    }
    if (hosts.size() == 1) return Sharing::hosts;
    const bool is_shared = look_for_file_from(first, {&last}, options.folder).at(0).seen;
    return is_shared ? Sharing::hosts : Sharing::none;
  } catch (const Unreachable&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace shakedown::checkpoints
