#include "check/coverage.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr unsigned OneRandomIn = 3, FewestTries = 3, InputsPerTry = 100, MostChosen = 64;
constexpr unsigned OneVariedIn = 4, GoalsWeighed = 16, MostDrawsKept = 256;

void choose(Input &input, uint64_t key, Bits value) {
  erase_if(input.chosen, [&](const auto &chosen) { return chosen.first == key; });
  if (input.chosen.size() == MostChosen) input.chosen.erase(input.chosen.begin());
  input.chosen.emplace_back(key, value);
}

}  // namespace

Coverage::Coverage(const World &world, unsigned inputs)
    : world_(world), mostTries_(std::min(FewestTries + inputs / InputsPerTry, 1000u)) {}

Goal Coverage::addGoals(unsigned count) {
  goals_.resize(goals_.size() + count);
  return goals_.size() - count;
}

Input Coverage::next() {
  reached_.clear();
  varied_.reset();
  if (++inputs_ % OneRandomIn == 0) return {inputs_};
  while (!plans_.empty() && (inputs_ % OneVariedIn || met_.empty())) {
    Plan plan = std::move(plans_.front());
    plans_.pop_front();
    if (!plan.goal) return plan.input;
    State &state = goals_[*plan.goal];
    state.waiting = false;
    state.tries++;
    if (!state.hits) return plan.input;
  }
  return met_.empty() ? Input{inputs_} : variation();
}

Input Coverage::changed(const Draw &draw, Bits value) const {
  Input input = world_.input();
  choose(input, draw.key, value);
  return input;
}

// If the variation takes the same path it becomes the example, so the values drift over all that
// the path allows.
Input Coverage::variation() {
  uint64_t random = inputs_;
  auto roll = [&] { return random = mix(random, 3); };
  auto effort = [&](Goal goal) { return goals_[goal].hits + goals_[goal].variations / 4; };
  for (unsigned count = 0; count < GoalsWeighed; count++)
    if (Goal goal = met_[roll() % met_.size()]; !varied_ || effort(goal) < effort(*varied_))
      varied_ = goal;
  goals_[*varied_].variations++;
  const auto &[example, draws] = *goals_[*varied_].example;
  if (draws.empty()) return {inputs_};
  Input input = example;
  for (unsigned count = 1 + roll() % (2 + draws.size() / 8); count--;) {
    const Draw &draw = draws[roll() % draws.size()], &other = draws[roll() % draws.size()];
    if (!draw.lane.isPointer()) {
      choose(input, draw.key, world_.varied(draw, other.lane.isPointer() ? draw : other, roll()));
    } else if (other.lane.isPointer() && other.value != draw.value && roll() % 4 == 0) {
      choose(input, draw.key, other.value);
      input.choseAlias = true;
    }
  }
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
  std::shared_ptr<Example> example;
  for (Goal goal : reached_) {
    State &state = goals_[goal];
    if (!state.hits++) met_.push_back(goal);
    // The example is also replaced now and then, so that the goal is approached in other ways.
    if (goal != varied_ && !isPowerOf2_32(state.hits)) continue;
    if (!example) {
      example = std::make_shared<Example>(world_.input());
      for (const Draw &draw : world_.draws().take_front(MostDrawsKept))
        if (!draw.fixed && draw.source.kind != Source::Choice) example->draws.push_back(draw);
    }
    state.example = example;
  }
}

void Coverage::undefined(Origin culprit) {
  if (!culprit || all_of(reached_, [&](Goal goal) { return hits(goal); })) return;
  const Draw &draw = world_.draws()[culprit - 1];
  if (!draw.fixed && world_.input().chosen.size() < MostChosen &&
      !is_contained(make_first_range(world_.input().chosen), draw.key))
    plans_.push_front({std::nullopt, changed(draw, world_.harmless(draw))});
}

}  // namespace codegen_ll::execution
