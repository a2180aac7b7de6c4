// Chooses the inputs. Some are random. Others are earlier ones with one value changed, so that a
// comparison in either body comes out as it has not yet, or so that the reference is defined. The
// rest vary an input that took a rare path: a path that is reached only once is hardly tested.
#pragma once

#include <deque>
#include <memory>

#include "check/world.h"

namespace codegen_ll::execution {

// An edge between blocks, or an outcome of a comparison.
using Goal = uint32_t;

class Coverage {
 public:
  Coverage(const World &world, unsigned inputs);

  // Adds `count` consecutive goals, and returns the first.
  Goal addGoals(unsigned count);
  // How many of the inputs on which the two bodies were compared have reached the goal.
  unsigned hits(Goal goal) const { return goals_[goal].hits; }

  Input next();
  void reach(Goal goal) {
    if (std::exchange(goals_[goal].lastInput, inputs_) != inputs_) reached_.push_back(goal);
  }
  bool wants(Goal goal) const {
    const State &state = goals_[goal];
    return !state.hits && !state.waiting && state.tries < mostTries_ && state.lastInput != inputs_;
  }
  // Plans an input on which `value` is `wanted` or, without one, is something else than now.
  void aim(Goal goal, const Scalar &value, std::optional<Bits> wanted, unsigned width);
  void compared();
  void undefined(Origin culprit);

 private:
  struct Example {
    Input input;
    std::vector<Draw> draws;
  };
  struct State {
    uint32_t lastInput = 0, hits = 0, variations = 0;
    uint16_t tries = 0;
    bool waiting = false;
    std::shared_ptr<Example> example;
  };
  struct Plan {
    std::optional<Goal> goal;
    Input input;
  };
  Input changed(const Draw &draw, Bits value) const;
  Input variation();

  const World &world_;
  unsigned mostTries_;
  uint32_t inputs_ = 0;
  std::vector<State> goals_;
  std::vector<Goal> reached_, met_;
  std::optional<Goal> varied_;
  std::deque<Plan> plans_;
};

}  // namespace codegen_ll::execution
