#include "checkpoints/store.h"

#include "checkpoints/host/order.h"
#include "core/json.h"

namespace shakedown::checkpoints {

Seconds limit_for_copying(const Checkpoint& checkpoint) {
  return Seconds{600} + Bytes{checkpoint.size_bytes} / Bandwidth{8e6};
}

std::vector<StoredCopy> Store::list(const std::string& key) {
  const std::string here = site_.scratch() + "/manifests";
  copy_folder(url_of("manifests"), here, "", Seconds{90}, true);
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
                limit, true);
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

}  // namespace shakedown::checkpoints
