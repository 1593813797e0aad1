#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/csv.h"

namespace shakedown::formats {
namespace {

Error bad_step_pattern(const std::string& cause) {
  return bad_input({"--pattern"}, cause,
                   R"(write one like 'step (?P<step>\d+) took (?P<step_time_s>\S+) s'; the groups )"
                   "are step, step_time_s or step_time_ms, tokens, samples, loss, timestamp and "
                   "status");
}

// Older releases of RE2 know only Python's way to name a group.
std::string with_python_group_names(std::string pattern) {
  static const RE2 short_form(R"(((?:^|[^\\])\(\?)<(\w))");
  RE2::GlobalReplace(&pattern, short_form, R"(\1P<\2)");
  return pattern;
}

class PatternSteps {
 public:
  explicit PatternSteps(const std::string& pattern)
      : pattern_(with_python_group_names(pattern), RE2::Quiet) {
    if (!pattern_.ok()) throw bad_step_pattern("the pattern is not valid: " + pattern_.error());
    const auto& groups = pattern_.NamedCapturingGroups();
    for (const auto& group : groups) {
      if (std::ranges::count(step_fields, group.first) == 0) {
        throw bad_step_pattern("the pattern has the unknown group " + in_quotes(group.first));
      }
    }
    if (!groups.contains("step") && !groups.contains("step_time_s") &&
        !groups.contains("step_time_ms")) {
      throw bad_step_pattern("the pattern has no group for the step or its time");
    }
    matches_.resize(static_cast<std::size_t>(pattern_.NumberOfCapturingGroups()) + 1);
  }

  bool read(const JobLine& line, Timeline& timeline) {
    if (!pattern_.Match(line.text, 0, line.text.size(), RE2::UNANCHORED, matches_.data(),
                        static_cast<int>(matches_.size()))) {
      return false;
    }
    Sighting sighting;
    const auto step = count("step", line);
    sighting.step = static_cast<std::int64_t>(step.value_or(timeline.sightings() + 1));
    const std::string unit = group("step_time_s") ? "step_time_s" : "step_time_ms";
    if (const Word time = group(unit)) {
      const auto value = step_time_in(time, line, timeline);
      if (!value) throw unreadable(unit, line);
      sighting.step_time_s = group("step_time_s") ? *value : *value / 1000;
    }
    sighting.tokens = count("tokens", line);
    sighting.samples = count("samples", line);
    const Word timestamp = group("timestamp");
    sighting.timestamp_s = timestamp ? timestamp_in(*timestamp) : find_timestamp(line.text);
    if (timestamp && !sighting.timestamp_s) throw unreadable("timestamp", line);
    sighting.nan_losses = nan_losses_in(group("loss"));
    if (!apply_status(group("status").value_or(""), sighting)) throw unreadable("status", line);
    timeline.add(sighting, line);
    return true;
  }

 private:
  Word group(const std::string& name) const {
    const auto& groups = pattern_.NamedCapturingGroups();
    const auto found = groups.find(name);
    if (found == groups.end()) return std::nullopt;
    const re2::StringPiece& match = matches_.at(static_cast<std::size_t>(found->second));
    return match.data() == nullptr ? Word() : trim({match.data(), match.size()});
  }

  std::optional<double> count(const std::string& name, const JobLine& line) const {
    const Word word = group(name);
    if (!word) return std::nullopt;
    const auto number = parse_finite(plain_number(*word, '.'));
    if (!number || *number < 0 || *number > 1e15) throw unreadable(name, line);
    return number;
  }

  Error unreadable(const std::string& name, const JobLine& line) const {
    return bad_input(line.where(),
                     "cannot read " + in_quotes(group(name).value_or("")) + " as " + name,
                     "make the group " + name + " match the value and nothing else");
  }

  RE2 pattern_;
  std::vector<re2::StringPiece> matches_;
};

}  // namespace

StepFormat pattern_steps(const std::string& pattern) {
  const auto steps = std::make_shared<PatternSteps>(pattern);
  return {"pattern",
          [steps](const JobLine& line, Timeline& timeline) { return steps->read(line, timeline); },
          "print a line for every step, and check that the pattern matches it and has a group "
          "step_time_s or step_time_ms"};
}

}  // namespace shakedown::formats
