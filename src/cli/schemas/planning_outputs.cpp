#include "cli/schemas/outputs.h"
#include "core/json.h"
#include "models/offers.h"
#include "topology/spread.h"
#include "topology/verify.h"

namespace shakedown::cli {
namespace {

void describe_place(ObjectSchema& out) {
  using Numbers = std::vector<double>;
  out.with<Texts>("order", "spares", "excluded", "unplaced", "layers")
      .add("plan", out.nested()
                       .with<int>("hosts", "gpus_per_host", "tp", "cp", "ep", "dp", "pp")
                       .with<Text>("dimension_order")
                       .with<double>("dp_bytes", "pp_bytes")
                       .json())
      .with<Numbers>("crossing_bytes", "given_crossing_bytes", "sorted_crossing_bytes")
      .with<std::optional<Numbers>>("lower_bound_bytes")
      .with<bool>("optimal")
      .with<std::vector<topology::BottomNode>>("bottom_nodes")
      .add("replacements",
           array_schema(
               out.nested().with<int>("position").with<Text>("old_host", "new_host").json()))
      .add("breaches",
           array_schema(out.nested().with<Text>("layer").with<int>("most", "spanned").json()))
      .add("files",
           map_schema(out.nested().with<Text>("path").with<MaybeText>("launch_line").json()))
      .sometimes("files");
}

void describe_place_verify(ObjectSchema& out) {
  using Result = topology::Verification;
  out.with<Text>("state", "finding", "source")
      .with<decltype(Result::intended_ranks)>("intended_ranks")
      .with<decltype(Result::seen)>("ranks")
      .with<decltype(Result::mismatches)>("mismatches")
      .with<decltype(Result::unseen_ranks)>("unseen_ranks");
}

void describe_capacity_status(ObjectSchema& out) {
  out.add("reservations", array_schema(out.nested()
                                           .with_members_of<Reservation>()
                                           .with<MaybeNumber>("termination_starts_s")
                                           .json()));
}

void describe_capacity_buy(ObjectSchema& out) {
  out.with<bool>("dry_run")
      .with<Text>("offer")
      .with<std::optional<bool>>("bought")
      .with<std::optional<Reservation>>("reservation")
      .sometimes("reservation");
}

void describe_capacity_launch(ObjectSchema& out) {
  out.with<bool>("dry_run")
      .with<Json>("request")
      .with<Texts>("instances")
      .with<Hosts>("hosts")
      .sometimes("instances")
      .sometimes("hosts");
}

}  // namespace

void describe_worksheet(ObjectSchema& sheet) {
  const Json figure = {{"type", {"number", "string", "boolean", "null"}}};
  sheet.add("basis", {{"const", "model"}})
      .add("ranges", map_schema(sheet.nested().with<double>("low", "high").json()))
      .add("inputs", map_schema(sheet.nested()
                                    .add("value", figure)
                                    .add("origin", {{"enum", {"measured", "given", "assumed"}}})
                                    .with<Text>("source")
                                    .json()))
      .with<Texts>("formulas", "notes")
      .other_keys({{"anyOf", {figure, array_schema(map_schema(figure))}}});
}

Outputs planning_outputs() {
  return {{"place", describe_place},
          {"place verify", describe_place_verify},
          {"plan", [](ObjectSchema& out) { out.with<Texts>("planners"); }},
          {"plan allreduce",
           [](ObjectSchema& out) { describe_worksheet(out.with<MaybeNumber>("inter_host_s")); }},
          {"plan checkpoint",
           [](ObjectSchema& out) {
             describe_worksheet(out.with<MaybeNumber>("size_bytes", "write_s", "young_interval_s",
                                                      "daly_interval_s", "goodput"));
           }},
          {"plan cost",
           [](ObjectSchema& out) {
             describe_worksheet(out.with<MaybeNumber>("per_run_usd", "total_usd"));
           }},
          {"plan spares",
           [](ObjectSchema& out) { describe_worksheet(out.with<std::optional<int>>("spares")); }},
          {"plan step", describe_worksheet},
          {"plan block", describe_worksheet},
          {"capacity find",
           [](ObjectSchema& out) { out.with<std::vector<models::RankedOffer>>("offers"); }},
          {"capacity buy", describe_capacity_buy},
          {"capacity launch", describe_capacity_launch},
          {"capacity status", describe_capacity_status}};
}

}  // namespace shakedown::cli
