#pragma once

#include <map>

#include "diagnose/scene.h"

// The reports of NCCL's RAS subsystem, as `ncclras` prints them.
namespace shakedown::diagnose {

bool is_ras_json(const Json& report);
RasReport read_ras_json(const Json& report);

// Takes the lines of the text form. A file may hold one report after another.
class RasTextReader {
 public:
  void read(std::string_view line);
  std::vector<RasReport> reports;

 private:
  enum class Part { other, counts, missing, dead };

  void begin_report();
  void read_counts(std::string_view line);
  std::size_t process_at(const std::string& address, int pid);

  Part part_ = Part::other;
  std::string communicator_;
  // The ranks of each group's communicators, and of the job.
  std::map<int, int> sizes_;
  int world_ = 0;
  bool is_whole_job_ = false;
  std::map<std::pair<std::string, int>, std::size_t> places_;
};

// Whether the job has launched anything between two reports. Unknown if they give no counts.
std::optional<bool> has_advanced(const RasReport& before, const RasReport& after);

}  // namespace shakedown::diagnose
