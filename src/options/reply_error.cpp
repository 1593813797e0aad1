#include "options/reply_error.h"

#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "os/progress.h"

namespace shakedown {

void print_error(const Error& error) {
  const std::string place = error.where.file.empty() ? "" : to_string(error.where) + ": ";
  os::progress::note(fmt::format("error: {}{}\n  next: {}", place, error.what(), error.next_step));
}

ErrorDetails details_of(const Error& error) {
  ErrorDetails details{.cause = error.what(), .next_step = error.next_step};
  if (!error.where.file.empty()) details.file = error.where.file;
  if (error.where.line != 0) details.line = error.where.line;
  return details;
}

void fail(Reply& reply, const Error& error) {
  print_error(error);
  reply.json["error"] = details_of(error);
  reply.exit = error.code;
}

}  // namespace shakedown
