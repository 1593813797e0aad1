#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shakedown::formats {

// Tells why a step number shows up again: another rank printed it too, or the job restarted.
class Repeats {
 public:
  enum class Meaning { new_step, echo, restart };

  struct Mention {
    std::int64_t step = 0;
    // The host or rank that printed it, as far as that is known. Several ranks may share one.
    std::string printer;
    // By the log's clock and by the agent's.
    std::optional<double> written_s;
    std::optional<double> seen_s;
    // The job has failed since the newest step.
    bool after_failure = false;
  };

  Meaning classify(const Mention& mention);

 private:
  struct Printed {
    std::int64_t step = 0;
    std::size_t times = 1;
  };
  struct Printer {
    std::size_t restarts = 0;
    // Since its last restart, in rising order.
    std::vector<Printed> steps;
    std::optional<double> first_s;
  };

  bool falls_back(Printer& printer, const Mention& mention) const;
  bool is_later_than_newest(const Mention& mention, double by_s) const;

  std::map<std::string, Printer> printers_;
  std::size_t restarts_ = 0;
  std::optional<Mention> newest_;
};

}  // namespace shakedown::formats
