#include "records/digest.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <charconv>

#include "os/files.h"
#include "os/random_token.h"

namespace shakedown {
namespace {

// A sealed digest is a salt, a mark by which its key knows it, and the masked digest.
constexpr std::size_t seal_salt_digits = 6;
constexpr std::size_t seal_mark_digits = 6;
constexpr std::size_t digest_digits = 12;
constexpr std::size_t digest_key_digits = 32;

// Of several processes that make the key at once, all get the same.
std::optional<std::string> digest_key_in(const os::Path& file) {
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) {
    std::filesystem::create_directories(file.parent_path(), ignored);
    const std::string draft = file.string() + ".tmp-" + os::random_token(12);
    const os::Descriptor out{::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (out && os::write_all(out.get(), os::random_token(digest_key_digits))) {
      std::filesystem::create_hard_link(draft, file, ignored);
    }
    ::unlink(draft.c_str());
  }
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return std::nullopt;
  std::optional<std::string> key = os::read_file(file);
  return key && key->size() >= digest_key_digits ? key : std::nullopt;
}

std::string find_digest_key() {
  std::optional<std::string> key;
  if (const auto state = os::environment_value("XDG_STATE_HOME")) {
    key = digest_key_in(*state + "/shakedown/digest-key");
  } else if (const auto home = os::environment_value("HOME")) {
    key = digest_key_in(*home + "/.local/state/shakedown/digest-key");
  }
  if (!key) key = digest_key_in(fmt::format("/var/tmp/shakedown-digest-key-{}", ::geteuid()));
  return key.value_or(os::random_token(digest_key_digits));
}

std::string keyed_digest(std::string_view use, std::string_view text) {
  static const std::string key = find_digest_key();
  return short_digest(fmt::format("{} {} {}", key, use, text));
}

// Doing it twice undoes it.
std::string masked_digest(std::string_view digest, std::string_view salt) {
  const auto number = [](std::string_view digits) {
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    return value;
  };
  return fmt::format("{:012x}", number(digest) ^ number(keyed_digest("mask", salt)));
}

std::string seal_for(std::string_view salt) {
  return std::string(salt) + keyed_digest("mark", salt).substr(0, seal_mark_digits);
}

}  // namespace

std::string short_digest(std::string_view bytes) {
  const boost::uuids::name_generator_sha1 sha1(boost::uuids::uuid{});
  return to_string(sha1(bytes.data(), bytes.size())).substr(24);
}

std::string seal_digest(std::string_view digest) {
  static const std::string salt = os::random_token(seal_salt_digits);
  return seal_for(salt) + masked_digest(keyed_digest("value", digest), salt);
}

std::optional<std::string> comparable_digest(std::string_view digest) {
  if (digest.size() <= digest_digits) return keyed_digest("value", digest);
  const std::string_view salt = digest.substr(0, seal_salt_digits);
  if (!digest.starts_with(seal_for(salt))) return std::nullopt;
  return masked_digest(digest.substr(seal_salt_digits + seal_mark_digits), salt);
}

}  // namespace shakedown
