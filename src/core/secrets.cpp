#include "core/secrets.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "core/text.h"

namespace shakedown {
namespace {

bool is_all(std::string_view text, const RE2& pattern) {
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

// A switch, a reference to a variable, a placeholder, a file's path, or what is hidden already.
bool gives_nothing_away(std::string_view value) {
  static const RE2 harmless(
      R"((?i:none|null|true|false|yes|no|on|off|unset|bearer|basic|token)|[01]?|\*+|withheld-.*|)"
      R"(\$[A-Z_]+|\$[{(].*|\{\w*\}?|<.*>|[~.]?(/[a-z0-9_.-]+)+/?)",
      RE2::Latin1);
  return is_all(value, harmless);
}

// Training logs are full of tokens, keys and passes. So the vaguer a name is, the more its value
// must look like a secret.
bool is_secret(std::string_view name, std::string_view value) {
  static const RE2 reference(R"((?i).*[-_.](file|path|dir|name|arn|length|enabled)|(old)?pwd)");
  static const RE2 password(R"((?i).*(passw(or)?d|passphrase|secret).*|(.*[-_.])pwd|sshpass)");
  static const RE2 vocabulary(
      R"((?i)(.*[-_.])?(eo[sdt]|bos|pad|unk|mask|sep|cls|per|special|stop|start|end|next|max|min|)"
      R"(first|last|image|video)[-_.]?token)");
  static const RE2 credential(
      R"((?i).*(api|access|auth|private|license|account)[-_.]?(key|token)([-_]id)?|.*[-_.]token|)"
      R"((.*[-_.])?(credentials?|authorization)|(?-i:TOKEN|([A-Z_]*_)?PASS))");
  static const RE2 vague(
      R"((?i).*[-_.](key|pat|webhook([-_]url)?)|(?-i:KEY)|)"
      R"((?-i:([A-Z0-9_]*_)?(TOKEN|API_KEYS?|CREDS|PW)(_[A-Z0-9_]+)?)|)"
      R"((.*[-_.])?(token|pass|auth|sig|signature|cookie)|(session|refresh|id)token)");
  static const RE2 figure(R"([-+]?[\d.]{1,15}(\.\d+)?(e[-+]?\d+)?[A-Za-z/%]{0,4})");
  static const RE2 plain_words(R"([A-Za-z]{1,11}[.:]?|[a-z]+([_/.][a-z]+)+|\[[A-Z]+\]?|.{1,5})");
  if (gives_nothing_away(value) || is_all(name, reference)) return false;
  if (is_all(name, password)) return true;
  if (is_all(name, vocabulary) || is_all(value, figure)) return false;
  return is_all(name, credential) || (is_all(name, vague) && !is_all(value, plain_words));
}

// Each shape has two groups: the secret's name, which is empty if the shape alone is proof, and
// the secret.
std::vector<std::string> secret_shapes() {
  const std::string name =
      R"([\w.-]*(?:token|key|key[-_]id|secret|pass|passw(?:or)?d|passphrase|pwd|credentials?|)"
      R"(auth|authorization|sig|signature|[-_]pat|cookie))";
  const std::string colour = R"((?:\x1b\[[\d;]*m)*)";
  const std::string value = R"(("[^"\n]*"|b?'[^'\n]*'|[^\s"'\\;&|,=-][^\s"'\\;&|,]*))";
  const std::string known_tokens =
      R"(()(hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|)"
      R"(xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|ya29\.[\w.-]{20,}|)"
      R"(nvapi-[\w-]{20,}|wandb_v1_\w{20,}|\bsk-[\w-]{20,}|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*))";
  return {
      R"(()(-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\n){32,}))", known_tokens,
      R"((?:hooks\.slack\.com/\w+|discord\.com/api/webhooks|webhook\.office\.com)/()([\w/@-]{8,}))",
      // An image's tag stands between a colon and @sha256.
      R"(://[^/\s:@"']*:()([^/\s"'#]+)@(?:[^s]|s[^h]|sh[^a]|sha[^2]))", R"(://()([\w-]{20,})@)",
      // A port is a number, so this slash is a password's.
      R"(://[^/\s:@"']*:()([A-Za-z][^\s"'#@]*/[^\s"'#@]*)@(?:[^s]|s[^h]))",
      R"(\bmysql\w* [^\n|;]*? -p()([^\s"';&|]+))",
      R"((?i)<(?:password|secret|api_?key)>()([^<\s]+)</)",
      R"((?i)authorization["']?[:=] *["']?(?:basic|token|bearer) +()([\w.~+/=-]+))",
      R"((?i)\bbearer +()([\w.~+/=-]*[\d_-][\w.~+/=-]*|\w{16,}))",
      R"(\bcurl\b[^\n|;]*? (?:-u|--user)[ =]?["']?[^\s:]+:()([^\s"';&|]+))",
      R"((?:\bwandb login(?: --relogin)?|\bsshpass -p|\bdocker login\b[^\n|;]*? -p) +())" + value,
      R"((?:\baws configure set \S*(?:key|token)|\bmachine \S+ login \S+ password) +())" + value,
      "(?i)(" + name + ")" + colour + R"((?:\\?["']?[ \t]*(?:=[ \t]?|: *)\\?| \.{3,} ))" + colour +
          value,
      R"((?i)(?:^|[\s"'])(--?)" + name + R"()(?:["'],)? +)" + value};
}

std::string_view bare_secret(std::string_view value) {
  if (value.size() > 1 && (value[0] == '"' || value[0] == '\'')) {
    return value.substr(1, value.size() - (value.ends_with("\\\"") ? 3 : 2));
  }
  return value.substr(0, value.find_last_not_of(")]}") + 1);
}

using FoundSecret = std::function<void(std::string_view)>;

std::string without_shape(const std::string& text, const RE2& shape, const FoundSecret& found) {
  std::string clean;
  const char* copied_to = text.data();
  re2::StringPiece rest(text);
  for (re2::StringPiece name, match; RE2::FindAndConsume(&rest, shape, &name, &match);) {
    const std::string_view value = bare_secret({match.data(), match.size()});
    if (name.empty() ? gives_nothing_away(value) : !is_secret({name.data(), name.size()}, value)) {
      continue;
    }
    found(value);
    clean.append(copied_to, value.data()).append(withheld_secret);
    copied_to = value.data() + value.size();
  }
  return clean.append(copied_to, text.data() + text.size());
}

// Tells `found` of each secret that it takes out.
std::string without_shapes(std::string text, const FoundSecret& found) {
  // Never destroyed: other threads may be quoting text while the process exits.
  static const auto* any = new RE2("(?:" + join(secret_shapes(), ")|(?:") + ")", RE2::Latin1);
  // Nearly every line ends here, after one pass.
  if (!RE2::PartialMatch(text, *any)) return text;
  static const auto* each = [] {
    auto* shapes = new std::deque<RE2>;
    for (const std::string& shape : secret_shapes()) shapes->emplace_back(shape, RE2::Latin1);
    return shapes;
  }();
  for (const RE2& shape : *each) text = without_shape(text, shape, found);
  return text;
}

// A private key that is printed arrives a line at a time.
bool is_line_of_a_key(std::string_view line) {
  if (line.size() != 64 && line.size() != 70) return false;
  static const RE2 base64("[A-Za-z0-9+/]*[g-z][A-Za-z0-9+/]*");
  static const RE2 capitals("(?:.*[A-Z]){8}.*");
  return is_all(line, base64) && is_all(line, capitals);
}

// A short value turns up inside words and figures by chance.
std::string without_value(const std::string& text, const std::string& value) {
  const bool is_distinct = value.size() >= 8 && !parse_finite(value);
  const auto joins = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 ||
                                (text[at] == '.' && parse_finite(value)));
  };
  std::string clean;
  std::size_t copied_to = 0;
  for (std::size_t at = text.find(value); at != std::string::npos;
       at = text.find(value, at + value.size())) {
    if (!is_distinct && (joins(at - 1) || joins(at + value.size()))) continue;
    clean.append(text, copied_to, at - copied_to).append(withheld_secret);
    copied_to = at + value.size();
  }
  return clean.append(text, copied_to);
}

template <typename Use>
auto with_own_cleaner(const Use& use) {
  static std::mutex mutex;
  static auto* cleaner = new SecretCleaner(cleaner_for({}, std::map<std::string, std::string>{}));
  const std::scoped_lock lock{mutex};
  return use(*cleaner);
}

}  // namespace

void SecretCleaner::learn_value(std::string_view value) {
  // These could be a step's number, or any word of a step line.
  static const RE2 too_common(R"(.{0,3}|[A-Za-z]{4,5}|[\d.]{4,7})", RE2::Latin1);
  for (const std::string_view line : split(value, '\n')) {
    const std::string_view part = trim(line);
    if (is_all(part, too_common) || contains(withheld_secret, part)) continue;
    if (std::ranges::count(values_, part) > 0) continue;
    values_.emplace(std::ranges::find_if(
                        values_, [&](const auto& known) { return known.size() < part.size(); }),
                    part);
  }
}

void SecretCleaner::learn_text(std::string_view text) {
  without_shapes(std::string(text), [&](std::string_view value) { learn_value(value); });
}

void SecretCleaner::learn_variable(std::string_view name, std::string_view value) {
  if (is_secret(name, value)) learn_value(value);
  learn_text(value);
}

void SecretCleaner::learn_environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::size_t equals = assignment.find('=');
    learn_variable(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
}

void SecretCleaner::learn_command(const std::vector<std::string>& words) {
  for (const std::string& word : words) learn_text(word);
  learn_text(shell_line(words));
}

std::string SecretCleaner::clean_of_values(std::string text) const {
  for (const std::string& value : values_) {
    if (contains(text, value)) text = without_value(text, value);
  }
  return text;
}

std::string SecretCleaner::clean(std::string_view text) const {
  if (is_line_of_a_key(text)) return std::string(withheld_secret);
  return without_shapes(clean_of_values(std::string(text)), [](std::string_view) {});
}

void own_secrets::learn_variable(std::string_view name, std::string_view value) {
  with_own_cleaner([&](SecretCleaner& cleaner) { cleaner.learn_variable(name, value); });
}

void own_secrets::learn_command(const std::vector<std::string>& words) {
  with_own_cleaner([&](SecretCleaner& cleaner) { cleaner.learn_command(words); });
}

std::string own_secrets::clean(std::string_view text) {
  return with_own_cleaner([&](SecretCleaner& cleaner) { return cleaner.clean(text); });
}

std::string own_secrets::clean_of_values(std::string text) {
  return with_own_cleaner(
      [&](SecretCleaner& cleaner) { return cleaner.clean_of_values(std::move(text)); });
}

}  // namespace shakedown
