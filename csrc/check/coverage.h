// Chooses the inputs. Some are random. The others are earlier ones with one value changed, so that
// a comparison in either body comes out as it has not yet, or so that the reference is defined.
#pragma once

#include <deque>

#include "check/world.h"

namespace codegen_ll::execution {

// An edge between blocks, or an outcome of a comparison.
using Goal = uint32_t;

class Coverage {
 public:
  Coverage(const World &world, unsigned inputs);

  // Returns the first of them.
  Goal addGoals(unsigned count);
  // Whether an input on which the two bodies were compared has reached the goal.
  bool met(Goal goal) const { return goals_[goal].met; }

  Input next();
  void reach(Goal goal) {
    State &state = goals_[goal];
    if (!state.met && std::exchange(state.lastInput, inputs_) != inputs_) reached_.push_back(goal);
  }
  bool wants(Goal goal) const {
    const State &state = goals_[goal];
    return !state.met && !state.waiting && state.tries < mostTries_ && state.lastInput != inputs_;
  }
  // Plans an input on which `value` is `wanted` or, without one, is something else than now.
  void aim(Goal goal, const Scalar &value, std::optional<Bits> wanted, unsigned width);
  void compared();
  void undefined(Origin culprit);

 private:
  struct State {
    uint32_t lastInput = 0;
    uint16_t tries = 0;
    bool met = false, waiting = false;
  };
  struct Plan {
    std::optional<Goal> goal;
    Input input;
  };
  Input changed(const Draw &draw, Bits value) const;

  const World &world_;
  unsigned mostTries_;
  uint32_t inputs_ = 0;
  std::vector<State> goals_;
  std::vector<Goal> reached_;
  std::deque<Plan> plans_;
};

}  // namespace codegen_ll::execution
