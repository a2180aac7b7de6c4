#include "check/coverage.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr unsigned OneRandomIn = 3, FewestTries = 3, InputsPerTry = 100, MostChosen = 64;

}  // namespace

Coverage::Coverage(const World &world, unsigned inputs)
    : world_(world), mostTries_(std::min(FewestTries + inputs / InputsPerTry, 1000u)) {}

Goal Coverage::addGoals(unsigned count) {
  goals_.resize(goals_.size() + count);
  return goals_.size() - count;
}

Input Coverage::next() {
  reached_.clear();
  inputs_++;
  while (inputs_ % OneRandomIn && !plans_.empty()) {
    Plan plan = std::move(plans_.front());
    plans_.pop_front();
    if (!plan.goal) return plan.input;
    State &state = goals_[*plan.goal];
    state.waiting = false;
    state.tries++;
    if (!state.met) return plan.input;
  }
  return {inputs_};
}

Input Coverage::changed(const Draw &draw, Bits value) const {
  Input input = world_.input();
  erase_if(input.chosen, [&](const auto &chosen) { return chosen.first == draw.key; });
  if (input.chosen.size() == MostChosen) input.chosen.erase(input.chosen.begin());
  input.chosen.emplace_back(draw.key, value);
  return input;
}

void Coverage::aim(Goal goal, const Scalar &value, std::optional<Bits> wanted, unsigned width) {
  if (!value.origin) return;
  const Draw &draw = world_.draws()[value.origin - 1];
  if (draw.fixed) return;
  State &state = goals_[goal];
  uint64_t random = world_.luck(mix(goal, state.tries));
  Bits bitFlipped = draw.value ^ Bits(1) << random % draw.lane.width, chosen;
  bool aliases = false;
  if (!wanted) {
    chosen = draw.lane.isPointer() && state.tries % 2 == 0 ? world_.harmless(draw)
             : draw.lane.isPointer()                       ? draw.value + 1
             : state.tries == 0                            ? draw.value + 1
             : state.tries == 1                            ? ~draw.value
                                                           : bitFlipped;
  } else if (draw.lane.isPointer() && !*wanted && draw.source.kind == Source::Choice) {
    chosen = 0;
  } else {
    // How the value follows from the draw is not known, so each try makes another guess.
    Bits distance = asSigned(*wanted - value.bits, width);
    Bits guesses[] = {draw.value + distance,
                      draw.value - distance,
                      draw.value ^ value.bits ^ *wanted,
                      Bits(asSigned(*wanted, width)),
                      bitFlipped,
                      draw.value + (distance << random % 16)};
    chosen = guesses[state.tries % std::size(guesses)];
    aliases = draw.lane.isPointer() && chosen;
  }
  if (address::isPrivate(chosen) || (aliases && draw.source.kind == Source::Choice)) {
    state.tries++;
    return;
  }
  state.waiting = true;
  plans_.push_back({goal, changed(draw, chosen)});
  plans_.back().input.choseAlias |= aliases;
}

void Coverage::compared() {
  for (Goal goal : reached_) goals_[goal].met = true;
}

void Coverage::undefined(Origin culprit) {
  if (!culprit || reached_.empty()) return;
  const Draw &draw = world_.draws()[culprit - 1];
  if (!draw.fixed && world_.input().chosen.size() < MostChosen &&
      !is_contained(make_first_range(world_.input().chosen), draw.key))
    plans_.push_front({std::nullopt, changed(draw, world_.harmless(draw))});
}

}  // namespace codegen_ll::execution
