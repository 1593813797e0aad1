#include <fmt/format.h>

#include "checkpoints/copier.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

// For another number of hosts, or one folder for all.
Manifest parts_in_one_folder(const StoredCopy& copy, std::size_t site_count) {
  Manifest whole = static_cast<const Manifest&>(copy);
  std::map<std::string, ListedFile> files;
  for (const Manifest& part : copy.parts) {
    whole.empty_folders.insert(whole.empty_folders.end(), part.empty_folders.begin(),
                               part.empty_folders.end());
    for (const ListedFile& file : part.files) {
      if (files.try_emplace(file.path, file).first->second == file) continue;
      throw could_not_run(
          fmt::format("{} cannot be restored to {}: {} hosts saved it on their own disks, and "
                      "their parts differ in {}",
                      copy.checkpoint.name, counted(site_count, "folder"), copy.parts.size(),
                      file.path),
          fmt::format("run supervise on {} hosts, which gives each its own part",
                      copy.parts.size()));
    }
  }
  for (const auto& [path, file] : files) whole.files.push_back(file);
  return whole;
}

bool has_own_part(Folder& folder, std::size_t index, const StoredCopy& copy) {
  const Manifest& part = copy.parts[index];
  const std::optional<Checkpoint> found = part_named(folder.view_from(index), copy.checkpoint.name);
  if (part.key.empty()) return !found;
  if (!found || !is_same(*found, part.checkpoint)) return false;
  const auto looks_alike = [&](const Manifest& other) {
    return other.digest != part.digest && is_same(*found, other.checkpoint);
  };
  if (std::ranges::none_of(copy.parts, looks_alike)) return true;
  const Json described = folder.site(index).call_until_done(
      "describe_checkpoint", {{"folder", folder.path()}, {"checkpoint", part.checkpoint}},
      limit_for_copying(*found));
  return described.at("digest") == part.digest;
}

std::optional<std::string> download_to_site(Folder& folder, std::size_t index, Store& store,
                                            const StoredCopy& copy) {
  if (copy.parts.empty()) {
    // The first layout of the store holds what the first host saw, which may be its part alone.
    if (copy.owner.id.empty() && index > 0) return std::nullopt;
    return store.restore(folder.path(), copy, {static_cast<const Manifest&>(copy)});
  }
  if (copy.parts.size() != folder.site_count()) {
    return store.restore(folder.path(), parts_in_one_folder(copy, folder.site_count()), copy.parts);
  }
  const Manifest& part = copy.parts[index];
  if (has_own_part(folder, index, copy)) {
    folder.site(index).call("point_at_checkpoint",
                            {{"folder", folder.path()}, {"checkpoint", part.checkpoint}});
    return std::nullopt;
  }
  if (!part.key.empty()) return store.restore(folder.path(), part, {part});
  // It has another rank's, from an earlier place in the order.
  const Checkpoint other{.name = copy.checkpoint.name, .layout = copy.checkpoint.layout};
  folder.site(index).call("set_checkpoint_aside",
                          {{"folder", folder.path()}, {"checkpoint", other}, {"instead", nullptr}});
  return std::nullopt;
}

}  // namespace

Upload::Upload(Folder& folder, DurableOptions store, const Checkpoint& checkpoint)
    : folder_(folder), store_(std::move(store)) {
  copy_.checkpoint = checkpoint;
  if (folder.sharing() != Sharing::none) {
    parts_.push_back({checkpoint, folder.path()});
    return;
  }
  for (std::size_t i = 0; i < folder.site_count(); ++i) {
    std::optional<Checkpoint> part = part_named(folder.view_from(i), checkpoint.name);
    // Only a host that wrote the marker and the pointer gets them back.
    if (part && !part->finished()) part->marker = part->pointer = std::nullopt;
    parts_.push_back({part, folder.path()});
  }
}

const StoredCopy& Upload::describe(Holding holding) {
  folder_.on_each_site([&](std::size_t i, Site& site) {
    Part& part = parts_[i];
    if (!part.checkpoint) return;
    Json arguments = {{"folder", folder_.path()},
                      {"checkpoint", part.checkpoint},
                      {"by_copying", holding == Holding::by_copying}};
    const Seconds limit = limit_for_copying(*part.checkpoint);
    if (holding != Holding::not_at_all) {
      site.call_until_done("hold_checkpoint", arguments, limit).get_to(part.source);
    }
    arguments["folder"] = part.source;
    site.call_until_done("describe_checkpoint", arguments, limit).get_to(part.manifest);
  });
  if (folder_.sharing() != Sharing::none) {
    static_cast<Manifest&>(copy_) = parts_[0].manifest;
    return copy_;
  }
  std::string keys;
  for (const Part& part : parts_) keys += part.manifest.key + "/";
  copy_.key = key_for(copy_.checkpoint, keys);
  for (Part& part : parts_) {
    if (part.checkpoint) {
      part.manifest.key = fmt::format("{}/host-{}", copy_.key, copy_.parts.size());
      copy_.is_folder = part.manifest.is_folder;
    }
    copy_.parts.push_back(part.manifest);
  }
  return copy_;
}

bool Upload::send(const CopyOwner& owner) {
  folder_.on_each_site([&](std::size_t i, Site& site) {
    if (parts_[i].checkpoint) Store{store_, site}.upload(parts_[i].source, parts_[i].manifest);
  });
  Store store{store_, folder_.site()};
  // From one host, in case the store is a folder of which each has its own.
  if (!copy_.parts.empty()) store.compare_sizes(copy_.key, copy_.parts, true);
  if (!is_intact()) return false;
  copy_.owner = owner;
  store.commit(copy_);
  return true;
}

bool Upload::is_intact() {
  std::atomic<bool> intact = true;
  folder_.on_each_site([&](std::size_t i, Site& site) {
    const Part& part = parts_[i];
    const Checkpoint now =
        site.call("measure_checkpoint", {{"folder", part.source}, {"name", copy_.checkpoint.name}});
    if (part.checkpoint ? !is_same(now, *part.checkpoint) : now.files > 0) intact = false;
  });
  return intact;
}

void Upload::release() {
  folder_.on_each_site([&](std::size_t /*index*/, Site& site) {
    site.call("release_checkpoint", {{"folder", folder_.path()}});
  });
}

bool has_parts_in_place(Folder& folder, const StoredCopy& copy) {
  if (copy.parts.size() != folder.site_count()) return true;
  for (std::size_t i = 0; i < copy.parts.size(); ++i) {
    if (!has_own_part(folder, i, copy)) return false;
  }
  return true;
}

std::optional<std::string> download(Folder& folder, const DurableOptions& store,
                                    const std::string& key) {
  const std::vector<StoredCopy> copies = Store{store, folder.site()}.list(key);
  const auto copy = std::ranges::find(copies, key, &StoredCopy::key);
  if (copy == copies.end()) return "its manifest is gone";
  std::vector<std::optional<std::string>> damage(folder.site_count());
  folder.on_each_site([&](std::size_t i, Site& site) {
    Store there{store, site};
    damage[i] = download_to_site(folder, i, there, *copy);
  });
  return std::ranges::max(damage);
}

}  // namespace shakedown::checkpoints
