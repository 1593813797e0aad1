#include "cli/schemas/outputs.h"
#include "collective/spec.h"
#include "core/json.h"
#include "options/reply_error.h"
#include "pilot/drift.h"
#include "pilot/dry_run.h"
#include "records/verdict.h"
#include "stages/collectives/curves.h"
#include "stages/monitor/timeline/timeline.h"
#include "stages/storage/effect.h"
#include "verdict/cause/cause.h"

namespace shakedown::cli {
namespace {

// What was measured before the error is kept beside it.
ObjectSchema& may_fail_midway(ObjectSchema& out) {
  return out.with<ErrorDetails>("error").sometimes("error");
}

void describe_collectives(ObjectSchema& out) {
  may_fail_midway(out)
      .with<Text>("backend")
      .with<decltype(CollectiveSweep::backend_reason)>("backend_reason")
      .with<decltype(CollectiveSweep::library)>("library")
      .with<MaybeText>("transport")
      .with<RankMap>("ranks")
      .with<std::vector<CollectiveRow>>("rows")
      .with<decltype(CollectiveSweep::job.calls)>("job_calls")
      .with<decltype(CollectiveSweep::groups)>("groups")
      .with<MaybeText>("failure");
}

void describe_storage(ObjectSchema& out) {
  may_fail_midway(out)
      .with_members_of<StorageResult>()
      .with<decltype(storage::storage_effects({}, {}))>("collectives");
  for (const char* key : {"placement", "during_job", "job_checkpoint_bytes",
                          "job_checkpoint_every_steps", "loaded_sweep", "next_step"}) {
    out.without(key);
  }
}

void describe_trace(ObjectSchema& out) {
  out.with_members_of<JobProfile>()
      .without("placement")
      .with<std::vector<TracedCollective>>("collectives")
      .add("replay", out.nested()
                         .with<double>("compute_s")
                         .with<std::vector<collective::ReplayCall>>("calls")
                         .with<Texts>("left_out")
                         .with<Text>("toml")
                         .json())
      .sometimes("replay");
}

void describe_lab_fault(ObjectSchema& out) { out.with<Text>("host", "state"); }

void describe_lab_traffic(ObjectSchema& out) {
  out.add("links", array_schema(out.nested()
                                    .with<Text>("from", "to")
                                    .with<int>("tcp_payload_bytes", "frames", "dropped_frames")
                                    .json()))
      .with<int>("overrun_frames");
}

template <typename Record>
void describe_record(ObjectSchema& out) {
  out.with_members_of<Record>();
}

}  // namespace

Outputs measuring_outputs() {
  return {{"init",
           [](ObjectSchema& out) {
             out.with<MaybeText>("recipe").with<Texts>("baseline", "candidate").with<Text>("text");
           }},
          {"preflight", describe_record<PreflightResult>},
          {"net", describe_record<NetResult>},
          {"collectives", describe_collectives},
          {"storage", describe_storage},
          {"inspect",
           [](ObjectSchema& out) {
             out.with<Text>("kind").add("summary", {{"type", "object"}});
           }},
          {"trace", describe_trace},
          {"transport", describe_record<TransportProof>},
          {"lab kill", describe_lab_fault},
          {"lab freeze", describe_lab_fault},
          {"lab cut", describe_lab_fault},
          {"lab traffic", describe_lab_traffic},
          {"completion", [](ObjectSchema& out) { out.with<Text>("shell", "script"); }},
          {"schema", [](ObjectSchema& out) { out.with<std::map<Text, Json>>("schemas"); }}};
}

}  // namespace shakedown::cli
