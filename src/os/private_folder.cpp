#include "os/private_folder.h"

#include <algorithm>

namespace shakedown::os {

void make_private_folder(const Path& path, std::initializer_list<std::string_view> own_names) {
  make_folders(path);
  const auto is_own = [&](const std::filesystem::directory_entry& entry) {
    const std::string name = entry.path().filename().string();
    return std::ranges::any_of(own_names, [&](auto own) { return name.starts_with(own); });
  };
  // Some file systems have no modes; that must not bar a run.
  std::error_code ignored;
  const std::filesystem::directory_iterator entries(path, ignored);
  if (!std::all_of(begin(entries), end(entries), is_own)) return;
  using std::filesystem::perms;
  std::filesystem::permissions(path, perms::group_all | perms::others_all,
                               std::filesystem::perm_options::remove, ignored);
}

}  // namespace shakedown::os
