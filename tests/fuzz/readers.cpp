// One libFuzzer harness for every reader. SHAKEDOWN_FUZZ_KIND names the reader.
#include <fmt/format.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/json.h"
#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/prefixed_document.h"
#include "inspect/kinds.h"
#include "pilot/recipe.h"

namespace shakedown {
namespace {

void read_as(const std::string& kind, const std::string& bytes) {
  if (kind == "recipe") {
    pilot::parse_recipe("fuzz.toml", bytes);
    return;
  }
  TextSource text = formats::without_document_prefixes(TextSource::from_string("fuzz", bytes));
  if (kind == "hosts") {
    formats::read_listed_hosts(text);
  } else if (kind == "detection") {
    inspect::kind_of(text);
  } else {
    Json summary;
    inspect::inspect_as(kind, text).summary.write(summary);
    to_text(summary);
  }
}

std::string chosen_kind() {
  const char* kind = std::getenv("SHAKEDOWN_FUZZ_KIND");
  if (kind != nullptr) return kind;
  fmt::print("{} detection hosts recipe\n", join(inspect::known_kinds(), " "));
  // libFuzzer takes exit() for a crash.
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace
}  // namespace shakedown

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string kind = shakedown::chosen_kind();
  try {
    shakedown::read_as(kind, {data, data + size});
  } catch (const shakedown::Error& error) {
    // A refusal is the only way in which a reader may fail.
    if (error.code != shakedown::ExitCode::bad_input) throw;
  }
  return 0;
}
