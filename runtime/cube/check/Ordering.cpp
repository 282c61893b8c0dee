//===- Ordering.cpp - What flags and barriers really order ----------------===//

#include "runtime/cube/check/Ordering.h"

#include "runtime/cube/isa/Fault.h"

#include <algorithm>

namespace fractile::runtime::cube {

void Ordering::set(const Flag &flag, Site site) {
  FlagState &state = flags[flag.number()];
  // A wait that merely ran first here could run later on the chip.
  if (state.isSet || !hasFinished(flag.to, state.cleared, flag.from))
    throw Fault{site, fmt::format("double set: {} may still be set from {}",
                                  describe(flag), describe(state.site))};
  state = {true, flag, site, finished[flag.from]};
  state.carried[flag.from] = tick();
}

void Ordering::wait(const Flag &flag) {
  FlagState &state = flags[flag.number()];
  Clock &clock = finished[flag.to];
  std::ranges::transform(clock, state.carried, clock.begin(), std::ranges::max);
  state.isSet = false;
  state.cleared = tick();
}

void Ordering::endCore() {
  for (FlagState &state : flags) {
    if (state.isSet)
      throw Fault{state.site, fmt::format("leftover flag: nothing waits for {}",
                                          describe(state.flag))};
    state.cleared = 0;
  }
}

} // namespace fractile::runtime::cube
