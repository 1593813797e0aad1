#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "topology/writers.h"

namespace shakedown::topology {
namespace {

// Experts divide the ranks of the context and data dimensions anew, so they have a grid of
// their own, as in Megatron.
std::int64_t size_in_grid(const Plan& plan, Dimension dimension, bool of_experts) {
  if (dimension == Dimension::tensor) return plan.tp;
  if (dimension == Dimension::pipeline) return plan.pp;
  if (dimension == Dimension::context) return of_experts ? 1 : plan.cp;
  if (dimension == Dimension::expert) return of_experts ? plan.ep : 1;
  return of_experts ? plan.dp * plan.cp / plan.ep : plan.dp;
}

std::int64_t index_along(const Plan& plan, Dimension wanted, std::int64_t rank) {
  for (const Dimension dimension : plan.dimensions) {
    const std::int64_t size = size_in_grid(plan, dimension, wanted == Dimension::expert);
    if (dimension == wanted) return rank % size;
    rank /= size;
  }
  return 0;
}

// `row_form` takes rank, host, node rank, local rank, tp, cp, ep, dp, pp and zone.
template <typename Quote>
std::vector<std::string> rank_rows(const std::vector<SitedHost>& order, const Plan& plan,
                                   std::string_view row_form, const Quote& quote) {
  std::vector<std::string> rows;
  std::int64_t rank = 0;
  const auto index = [&](Dimension dimension) { return index_along(plan, dimension, rank); };
  for (std::size_t position = 0; position < order.size(); ++position) {
    const std::string host = quote(order[position].name);
    const std::string zone = quote(order[position].zone);
    for (std::int64_t local = 0; local < plan.gpus_per_host; ++local, ++rank) {
      rows.push_back(fmt::format(fmt::runtime(row_form), rank, host, position, local,
                                 index(Dimension::tensor), index(Dimension::context),
                                 index(Dimension::expert), index(Dimension::data),
                                 index(Dimension::pipeline), zone));
    }
  }
  return rows;
}

}  // namespace

std::string rank_map_json(const std::vector<SitedHost>& order, const Plan& plan) {
  const auto quote = [](const std::optional<std::string>& text) { return to_text(Json(text)); };
  const std::vector<std::string> rows =
      rank_rows(order, plan,
                R"(  {{"rank": {}, "host": {}, "node_rank": {}, "local_rank": {}, "tp": {}, )"
                R"("cp": {}, "ep": {}, "dp": {}, "pp": {}, "zone": {}}})",
                quote);
  return "{\"ranks\": [\n" + join(rows, ",\n") + "\n]}\n";
}

std::string rank_map_csv(const std::vector<SitedHost>& order, const Plan& plan) {
  // The readers let only plain names and zones through.
  const auto plain = [](const std::optional<std::string>& text) { return text.value_or(""); };
  return "rank,host,node_rank,local_rank,tp,cp,ep,dp,pp,zone\n" +
         join(rank_rows(order, plan, "{},{},{},{},{},{},{},{},{},{}\n", plain), "");
}

}  // namespace shakedown::topology
