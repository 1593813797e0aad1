#include "stages/preflight/user_checks.h"

#include "core/text.h"
#include "stages/preflight/health/judge.h"

namespace shakedown::preflight {

std::vector<UserCheck> user_checks_from(const Arguments& arguments) {
  std::vector<UserCheck> checks;
  for (const std::string& text : arguments.all("--check")) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos || trim(text.substr(equals + 1)).empty()) {
      throw bad_input({"--check"}, in_quotes(text) + " is not NAME=COMMAND",
                      "write it as in --check 'scratch=test -w /fsx'");
    }
    const std::string name{trim(std::string_view(text).substr(0, equals))};
    located({"--check"}, [&] { require_free_check_name(name, checks); });
    checks.push_back({name, text.substr(equals + 1), std::nullopt});
  }
  return checks;
}

}  // namespace shakedown::preflight
