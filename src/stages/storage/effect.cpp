#include "stages/storage/effect.h"

#include <algorithm>

namespace shakedown::storage {

std::vector<StorageEffect> storage_effects(const CollectiveSweep& off, const CollectiveSweep& on) {
  std::vector<StorageEffect> effects;
  for (const CollectiveRow& loaded : on.rows) {
    for (const CollectiveRow& quiet : off.rows) {
      if (quiet.collective != loaded.collective || quiet.size_bytes != loaded.size_bytes) continue;
      if (quiet.time_us.median <= 0) continue;
      effects.push_back({loaded.collective, loaded.size_bytes, quiet.time_us, loaded.time_us,
                         loaded.time_us.median / quiet.time_us.median});
    }
  }
  return effects;
}

StorageEffects storage_effects_by_side(const Evidence& evidence) {
  StorageEffects by_side;
  for (const StorageResult& side : evidence.storage) {
    std::vector<StorageEffect>& effects = by_side[side.placement];
    const auto quiet =
        std::ranges::find(evidence.sweeps, side.placement, &CollectiveSweep::placement);
    if (quiet == evidence.sweeps.end() || !side.loaded_sweep) continue;
    effects = storage_effects(*quiet, *side.loaded_sweep);
  }
  return by_side;
}

}  // namespace shakedown::storage
