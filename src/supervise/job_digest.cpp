#include "supervise/job_digest.h"

#include <fmt/format.h>

#include "records/digest.h"

namespace shakedown::supervise {
namespace {

std::string command_text_of(const job::JobSpec& job) {
  const auto* command = std::get_if<std::string>(&job.work);
  return command != nullptr ? *command : "the step replay";
}

// FNV-1a, which the first release stored.
std::string first_journal_digest(const std::string& command) {
  std::uint32_t hash = 2166136261U;
  for (const char c : command) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  return fmt::format("{:08x}", hash);
}

}  // namespace

std::string digest_of(const job::JobSpec& job) {
  return seal_digest(short_digest(command_text_of(job)));
}

std::optional<bool> is_digest_of(const std::string& digest, const job::JobSpec& job) {
  const std::string command = command_text_of(job);
  if (const std::string old = first_journal_digest(command); digest.size() == old.size()) {
    return digest == old;
  }
  const std::optional<std::string> stored = comparable_digest(digest);
  return stored ? std::optional(stored == comparable_digest(short_digest(command))) : std::nullopt;
}

}  // namespace shakedown::supervise
