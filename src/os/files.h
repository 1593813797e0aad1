#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/descriptor.h"

namespace shakedown::os {

using Path = std::filesystem::path;

// The bytes as they are, or nothing if the file cannot be read. Users' files go through
// text/text_source.h instead.
std::optional<std::string> read_file(const Path& path);

// After a crash the file holds either its old or its new content, and of several writers at once
// one wins. Makes missing folders.
void write_file_atomically(const Path& path, std::string_view content);

void make_folders(const Path& path);
// Makes the folder if need be, and closes it to all but its owner. One that holds an entry whose
// name starts with none of `own_names` serves other ends too, and keeps its mode.
void make_private_folder(const Path& path,
                         std::initializer_list<std::string_view> own_names = {""});

// A file that only grows. Makes missing folders.
class AppendFile {
 public:
  explicit AppendFile(Path path);
  void append(std::string_view bytes);
  // Returns once what was appended is on disk.
  void sync();

 private:
  Path path_;
  Descriptor file_;
};

// The running binary.
Path own_executable();
// Looks along PATH.
std::optional<Path> find_program(std::string_view name);
// Nothing if unset or empty.
std::optional<std::string> environment_value(const std::string& name);

// The regular files in a folder and below it, in natural order. Hidden ones are left out, and
// links to folders are not followed.
std::vector<std::string> files_under(const std::string& folder);

// The paths that a shell would give for the pattern; none if nothing matches.
std::vector<std::string> paths_matching(const std::string& pattern);

}  // namespace shakedown::os
