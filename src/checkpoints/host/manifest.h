#pragma once

#include "checkpoints/host/folder.h"

namespace shakedown::checkpoints {

struct ListedFile {
  // From the checkpoint folder.
  std::string path;
  std::uint64_t size_bytes = 0;
  std::uint32_t crc32 = 0;

  bool operator==(const ListedFile&) const = default;
};
SHAKEDOWN_FIELDS(ListedFile, path, size_bytes, crc32)

// Which job a copy belongs to.
struct CopyOwner {
  // Shared by all copies of a job. Empty in the first layout of the store.
  std::string id;
  // What the job is known by again: its folder, and its journal or its command. A copy made by hand
  // has only the first.
  std::string folder;
  std::string run;
  // Digests, from which a password in the command cannot be guessed.
  std::string command;
  std::string command_check;
};
SHAKEDOWN_FIELDS(CopyOwner, id, folder, run, command, command_check)

// Describes a durable copy, and is stored last: a copy without one is no checkpoint.
struct Manifest {
  // The checkpoint's name and a digest of its content, so that no copy replaces another.
  std::string key;
  Checkpoint checkpoint;
  bool is_folder = false;
  std::vector<ListedFile> files;
  std::vector<std::string> empty_folders;
  // Of the files. Tells apart the parts of hosts that saved as much at the same instant.
  std::string digest;
};
SHAKEDOWN_FIELDS(Manifest, key, checkpoint, is_folder, files, empty_folders, digest)

// What the store holds of a checkpoint.
struct StoredCopy : Manifest {
  CopyOwner owner;
  // From the hosts' own disks, in rank order, and then the copy has no files of its own. The part
  // of a host that saves nothing has no key.
  std::vector<Manifest> parts;

  void drop_files();
};
SHAKEDOWN_FIELDS(StoredCopy, key, checkpoint, is_folder, files, empty_folders, owner, parts)

// The checkpoint's name and a digest of `content`.
std::string key_for(const Checkpoint& checkpoint, const std::string& content);
// Reads every byte of the checkpoint.
Manifest make_manifest(const std::filesystem::path& folder, const Checkpoint& checkpoint);
// Nothing if the file is no manifest, or names a path outside the checkpoint folder.
std::optional<StoredCopy> read_manifest(const std::filesystem::path& path);
// Moves a download into the checkpoint folder if it is what the manifest says, and otherwise
// drops it and returns what is wrong.
std::optional<std::string> install_download(const std::filesystem::path& folder,
                                            const Manifest& manifest);

}  // namespace shakedown::checkpoints
