#include "checkpoints/host/contents.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "checkpoints/host/names.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

constexpr std::size_t file_end_bytes = 1024;
// torch.save writes a zip archive, whose table of contents comes last.
constexpr std::string_view zip_beginning = "PK\x03\x04";
constexpr std::string_view zip_ending = "PK\x05\x06";

// Nothing if it cannot be read, which says nothing of the checkpoint.
std::optional<std::string> piece_of_file(const os::Path& path, std::uint64_t offset) {
  const os::Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  std::string piece(file_end_bytes, '\0');
  const ssize_t got = ::pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(offset));
  if (got < 0) return std::nullopt;
  piece.resize(static_cast<std::size_t>(got));
  return piece;
}

bool lacks_zip_ending(const os::Path& path, std::uint64_t size_bytes) {
  const auto end = piece_of_file(path, size_bytes - std::min(size_bytes, file_end_bytes));
  return end && !contains(*end, zip_ending);
}

bool may_be_torch_file(const os::Path& path) {
  static const std::set<std::string> endings = {".pt", ".pth", ".ckpt", ".bin", ".pkl"};
  return endings.contains(path.extension());
}

// Lightning's pickle begins with the epoch, the step and its own version.
std::optional<std::int64_t> lightning_step_in(std::string_view beginning) {
  // The key, and the opcode that remembers it.
  constexpr std::string_view key = "global_stepq";
  const std::size_t at = beginning.find(key);
  if (at == std::string_view::npos || !contains(beginning, "pytorch-lightning_version") ||
      at + key.size() + 6 > beginning.size()) {
    return std::nullopt;
  }
  const std::string_view number = beginning.substr(at + key.size() + 1);
  // Pickle's whole numbers of one, two and four bytes.
  const std::size_t kind = std::string_view("KMJ").find(number[0]);
  if (kind == std::string_view::npos) return std::nullopt;
  std::int64_t step = 0;
  for (std::size_t i = std::size_t{1} << kind; i > 0; --i) {
    step = step * 256 + static_cast<unsigned char>(number[i]);
  }
  return step;
}

Contents contents_of_file(const os::Path& path, std::uint64_t size_bytes) {
  if (!may_be_torch_file(path)) return {};
  const std::string beginning = piece_of_file(path, 0).value_or("");
  Contents contents{.lightning_step = lightning_step_in(beginning)};
  if (size_bytes == 0 ||
      (beginning.starts_with(zip_beginning) && lacks_zip_ending(path, size_bytes))) {
    contents.cut_off = path.filename();
  }
  return contents;
}

// Python writes NaN and Infinity as they are.
bool is_python_json(const std::string& text) {
  return Json::accept(replace_all(replace_all(text, "NaN", "0"), "Infinity", "0"));
}

// Neither Hugging Face's Trainer nor Accelerate waits for all of its ranks.
Contents contents_of_ranks(const os::Path& path, const FolderEntry& entry) {
  std::vector<std::string> empty;
  std::set<std::string> filled_shapes;
  bool has_archives = false;
  for (const auto& [name, file] : entry.inside) {
    if (file.is_folder || !may_be_torch_file(name)) continue;
    if (file.size_bytes == 0) {
      empty.push_back(name);
      continue;
    }
    filled_shapes.insert(shape_of_name(name));
    if (!piece_of_file(path / name, 0).value_or("").starts_with(zip_beginning)) continue;
    has_archives = true;
    if (lacks_zip_ending(path / name, file.size_bytes)) return {.cut_off = name};
  }
  for (const std::string& name : empty) {
    if (has_archives || filled_shapes.contains(shape_of_name(name))) return {.cut_off = name};
  }
  return {};
}

}  // namespace

Contents read_contents(const os::Path& path, const FolderEntry& entry) {
  if (!entry.is_folder) return contents_of_file(path, entry.found.size_bytes);
  if (entry.inside.contains(trainer_state_file)) {
    const std::optional<std::string> state = os::read_file(path / trainer_state_file);
    if (state && !is_python_json(*state)) return {.cut_off = trainer_state_file};
  } else if (std::ranges::none_of(entry.inside, [](const auto& file) {
               return rank_in_name(file.first).has_value();
             })) {
    return {};
  }
  return contents_of_ranks(path, entry);
}

}  // namespace shakedown::checkpoints
