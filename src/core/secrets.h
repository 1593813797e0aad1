#pragma once

#include <string>
#include <string_view>
#include <vector>

// Takes secrets out of text that others wrote, at the place where it enters.
namespace shakedown {

// What stands where a secret was.
constexpr std::string_view withheld_secret = "withheld-secret";

// Knows secrets by their shape, such as a token's prefix or `password=`, and by their value.
class SecretCleaner {
 public:
  // Learns the value if its name marks it as a secret, and any secret inside it.
  void learn_variable(std::string_view name, std::string_view value);
  // This process's variables.
  void learn_environment();
  // The secrets in a command's words, each of which may be a whole shell line.
  void learn_command(const std::vector<std::string>& words);

  std::string clean(std::string_view text) const;
  // For text in which another cleaner has looked for the shapes.
  std::string clean_of_values(std::string text) const;

 private:
  void learn_text(std::string_view text);
  void learn_value(std::string_view value);

  // The longest first, since one may hold another.
  std::vector<std::string> values_;
};

// For what a child prints: this process's secrets, and those that the child is given.
template <typename Variables>
SecretCleaner cleaner_for(const std::vector<std::string>& words, const Variables& variables) {
  SecretCleaner cleaner;
  cleaner.learn_environment();
  cleaner.learn_command(words);
  for (const auto& [name, value] : variables) cleaner.learn_variable(name, value);
  return cleaner;
}

// This process's own cleaner. It knows the environment, and is told of the command line and the
// recipe. Any thread may use it.
namespace own_secrets {
void learn_variable(std::string_view name, std::string_view value);
void learn_command(const std::vector<std::string>& words);
std::string clean(std::string_view text);
std::string clean_of_values(std::string text);
}  // namespace own_secrets

}  // namespace shakedown
