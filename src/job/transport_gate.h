#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/transport.h"
#include "job/run.h"
#include "os/clock.h"

namespace shakedown::job {

// Asks NCCL for its log on standard output, as far as `declared` leaves that open.
Environment nccl_log_environment(const Environment& declared);

// The placement's environment, or an assignment in the command, puts NCCL on TCP.
bool job_declares_tcp(const JobSpec& job, const Placement& placement);

// Follows what NCCL says in a running job.
class JobTransport {
 public:
  JobTransport(const fleet::Fleet& fleet, const JobSpec& job, const Placement& placement);

  // `host` is where the agent saw the line. True if it is one of NCCL's.
  bool read(const std::string& host, const std::string& line);
  // A fault has stood for long enough that the other hosts have had their say.
  bool should_stop(bool job_has_stepped);
  TransportProof proof() const;

 private:
  std::string placement_name_of(std::string_view logged, const std::string& seen_on);

  const JobSpec& job_;
  const Placement& placement_;
  formats::TransportExpectation expectation_;
  formats::NcclLogReader reader_{"the job's output"};
  // From the name in NCCL's lines to the placement's; empty where it fits several hosts.
  std::map<std::string, std::string, std::less<>> known_names_;
  // By the placement's name: the name that its own processes give it.
  std::map<std::string, std::string> own_names_;
  bool has_news_ = false;
  bool needs_network_ = false;
  os::Deadline next_look_{Seconds{0}};
  std::optional<Seconds> faulty_since_;
};

}  // namespace shakedown::job
