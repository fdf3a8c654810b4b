#include "lower/accumulators.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "lower/register_flow.hpp"

namespace softwarp::lower {
namespace {

using Kind = ptx::Operand::Kind;

bool is_wgmma(const ptx::Instruction& instruction, std::string_view which) {
  return instruction.spelling->opcode == "wgmma" && instruction.spelling->has(which);
}

const std::vector<ptx::Operand>& accumulators_of(const ptx::Instruction& product) {
  return product.operands[0].elements;
}

// Lowering refuses any other wgmma.mma_async.
bool is_product(const ptx::Instruction& instruction) {
  const auto is_register = [](const ptx::Operand& operand) { return operand.kind == Kind::Register; };
  return is_wgmma(instruction, "mma_async") && std::ranges::all_of(accumulators_of(instruction), is_register);
}

ir::AccumulatorBuffer shape_of(const ptx::Instruction& product) {
  const bool is_half = product.spelling->types[0] == ptx::Type::F16;
  return {0, uint8_t(accumulators_of(product).size() / (is_half ? 2 : 4)), is_half};
}

bool reads_accumulators(const ptx::Instruction& product) {
  const ptx::Operand& adds = product.operands[product.spelling->has("sp") ? 5 : 3];
  return product.guard || adds.kind != Kind::Immediate || adds.value.bits != 0;
}

bool is_copy(const ptx::Instruction& instruction) {
  const auto is_word = [](const ptx::Operand& operand) {
    return operand.kind == Kind::Register && !operand.has_offset && ptx::bits(operand.type) == 32;
  };
  return instruction.spelling->opcode == "mov" && !instruction.guard &&
         std::ranges::all_of(instruction.operands, is_word);
}

// No compiler moves one of these above a wait, or makes one to spill a register.
bool is_visible_store(const ptx::Spelling& spelling) {
  if (spelling.opcode == "st") return spelling.has("global") || spelling.has("shared") || spelling.has("shared::cta");
  return spelling.opcode == "stmatrix" || spelling.opcode == "red" || spelling.opcode == "atom";
}

void sort_by_place(AccumulatorTransfer& transfer) {
  std::ranges::sort(transfer.registers, {},
                    [](const auto& reg) { return std::tuple(reg.buffer.number, reg.index, reg.number); });
}

AccumulatorPlan serial_plan(const ptx::Body& body) {
  AccumulatorPlan plan;
  for (uint32_t position = 0; position < body.instructions.size(); ++position) {
    const ptx::Instruction& product = body.instructions[position];
    if (!is_product(product)) continue;
    AccumulatorSteps& steps = plan[position];
    steps.buffer = shape_of(product);
    for (unsigned index = 0; index < accumulators_of(product).size(); ++index)
      steps.fetch_after.registers.push_back({steps.buffer, index, accumulators_of(product)[index].index});
    steps.fetch_after.pending = ir::Pending::Finish;
    steps.put_before.registers = steps.fetch_after.registers;
  }
  return plan;
}

// Wherever a register may be in flight, its buffer has its value on every path: paths on which it is not put it there.
class Planner {
 public:
  explicit Planner(const ptx::Body& body)
      : body_(body), uses_(all_uses(body)), flow_(body, uses_), leaders_(uses_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  // Nothing if two values would need one place.
  std::optional<AccumulatorPlan> run() {
    find_flights();
    is_recording_ = true;
    for (size_t b = 0; b < entries_.size(); ++b) {
      const RegisterFlow::Block& block = flow_.blocks()[b];
      Flights flights = entries_[b].value_or(Flights());
      for (uint32_t position = block.first; position <= block.last; ++position) step(position, flights);
      put_for_successors(block, flights);
    }
    if (has_conflict_ || numbers_.size() > UINT16_MAX) return std::nullopt;
    for (auto& [position, steps] : plan_) {
      for (AccumulatorTransfer* transfer :
           {&steps.fetch_before, &steps.put_before, &steps.fetch_after, &steps.put_after})
        sort_by_place(*transfer);
    }
    return std::move(plan_);
  }

 private:
  struct Flight {
    uint32_t product;  // the position of a wgmma that it may come from
    unsigned index;    // among that one's accumulators
    uint64_t commits;  // at least so many have come since
  };
  using Flights = std::map<uint32_t, Flight>;  // by register; only live ones

  static std::vector<RegisterUses> all_uses(const ptx::Body& body) {
    std::vector<RegisterUses> all;
    for (const ptx::Instruction& instruction : body.instructions) {
      RegisterUses& uses = all.emplace_back(register_uses(instruction));
      if (is_product(instruction) && !instruction.guard && reads_accumulators(instruction))
        uses.reads.insert(uses.reads.end(), uses.writes.begin(), uses.writes.end());
    }
    return all;
  }

  // Products that pass accumulators on in flight share a buffer.
  uint32_t leader(uint32_t product) {
    while (leaders_[product] != product) product = leaders_[product] = leaders_[leaders_[product]];
    return product;
  }

  void join(const Flight& a, const Flight& b) {
    has_conflict_ |=
        a.index != b.index || shape_of(body_.instructions[a.product]) != shape_of(body_.instructions[b.product]);
    leaders_[leader(a.product)] = leader(b.product);
  }

  ir::AccumulatorBuffer buffer_of(uint32_t product) {
    ir::AccumulatorBuffer buffer = shape_of(body_.instructions[product]);
    buffer.number = numbers_.try_emplace(leader(product), numbers_.size()).first->second;
    return buffer;
  }

  void record(uint32_t position, AccumulatorTransfer AccumulatorSteps::* which, uint32_t reg, const Flight& flight) {
    if (is_recording_) (plan_[position].*which).registers.push_back({buffer_of(flight.product), flight.index, reg});
  }

  void find_flights() {
    entries_.resize(flow_.blocks().size());
    entries_[0].emplace();
    for (std::set<uint32_t> work{0}; !work.empty();) {
      const uint32_t b = work.extract(work.begin()).value();
      const RegisterFlow::Block& block = flow_.blocks()[b];
      Flights flights = *entries_[b];
      for (uint32_t position = block.first; position <= block.last; ++position) step(position, flights);
      for (const uint32_t next : block.successors) {
        if (merge(flights, next)) work.insert(next);
      }
    }
  }

  // Returns whether the block's entry has changed.
  bool merge(const Flights& flights, uint32_t block) {
    bool has_changed = !entries_[block];
    if (has_changed) entries_[block].emplace();
    for (const auto& [reg, flight] : flights) {
      if (!flow_.blocks()[block].live_in[reg]) continue;
      const auto [entry, is_new] = entries_[block]->try_emplace(reg, flight);
      join(flight, entry->second);
      has_changed |= is_new || flight.commits < entry->second.commits;
      entry->second.commits = std::min(entry->second.commits, flight.commits);
    }
    return has_changed;
  }

  void step(uint32_t position, Flights& flights) {
    const ptx::Instruction& instruction = body_.instructions[position];
    if (is_product(instruction)) return start_product(position, flights);
    if (is_wgmma(instruction, "commit_group") && !instruction.guard) {
      for (auto& [reg, flight] : flights) ++flight.commits;
    } else if (is_wgmma(instruction, "wait_group") && !instruction.guard) {
      const uint64_t spared = instruction.operands[0].value.bits;
      land(position, &AccumulatorSteps::fetch_after, flights,
           [&](const Flight& flight) { return flight.commits > spared; });
    } else if (instruction.spelling->opcode == "call") {
      // The callee has buffers of the same numbers.
      if (is_recording_ && !flights.empty()) plan_[position].fetch_before.pending = ir::Pending::Finish;
      land(position, &AccumulatorSteps::fetch_before, flights, [](const Flight&) { return true; });
    } else if (is_copy(instruction) && flights.contains(instruction.operands[1].index)) {
      flights[instruction.operands[0].index] = flights.at(instruction.operands[1].index);
    } else {
      fetch_early(position, uses_[position].reads, flights);
      for (const uint32_t reg : uses_[position].writes) flights.erase(reg);
    }
    for (const uint32_t reg : flow_.dying_at(position)) flights.erase(reg);
  }

  void land(uint32_t position, AccumulatorTransfer AccumulatorSteps::* which, Flights& flights, auto is_over) {
    for (const auto& [reg, flight] : flights) {
      if (is_over(flight)) record(position, which, reg, flight);
    }
    std::erase_if(flights, [&](const auto& entry) { return is_over(entry.second); });
  }

  void fetch_early(uint32_t position, const std::vector<uint32_t>& reads, const Flights& flights) {
    std::set<uint32_t> early;
    for (const uint32_t reg : reads) {
      if (is_recording_ && flights.contains(reg) && early.insert(reg).second)
        record(position, &AccumulatorSteps::fetch_before, reg, flights.at(reg));
    }
    if (early.empty()) return;
    const bool keeps_old_value = body_.instructions[position].guard && !uses_[position].writes.empty();
    const bool is_missed = !keeps_old_value && is_stored_before_a_wait(position, early);
    plan_[position].fetch_before.pending = is_missed ? ir::Pending::AreMissed : ir::Pending::Finish;
  }

  // A compiler may move arithmetic above a wait, which ptxas then repeats. But if what comes of these registers is
  // stored first, the program lacks the wait.
  bool is_stored_before_a_wait(uint32_t position, std::set<uint32_t> derived) const {
    const auto is_derived = [&](uint32_t reg) { return derived.contains(reg); };
    for (size_t steps = 0; steps < uses_.size(); ++steps) {
      const ptx::Instruction& instruction = body_.instructions[position];
      if (is_wgmma(instruction, "wait_group") || instruction.spelling->opcode == "call") return false;
      if (std::ranges::any_of(uses_[position].reads, is_derived)) {
        if (is_visible_store(*instruction.spelling)) return true;
        derived.insert(uses_[position].writes.begin(), uses_[position].writes.end());
      }
      const std::vector<uint32_t> next = successors(body_, position);
      if (next.empty()) return false;
      position = next.back();
    }
    return false;
  }

  void start_product(uint32_t position, Flights& flights) {
    const ptx::Instruction& product = body_.instructions[position];
    const std::vector<ptx::Operand>& accumulators = accumulators_of(product);
    std::vector<uint32_t> others = uses_[position].reads;
    for (const ptx::Operand& accumulator : accumulators) std::erase(others, accumulator.index);
    fetch_early(position, others, flights);

    for (unsigned index = 0; index < accumulators.size() && reads_accumulators(product); ++index) {
      const uint32_t reg = accumulators[index].index;
      const auto found = flights.find(reg);
      if (found == flights.end()) {
        record(position, &AccumulatorSteps::put_before, reg, {position, index});
      } else {
        join({position, index}, found->second);
      }
    }
    for (const ptx::Operand& accumulator : accumulators) flights.erase(accumulator.index);
    for (const uint32_t reg : flow_.dying_at(position)) flights.erase(reg);
    if (is_recording_) {
      plan_[position].buffer = buffer_of(position);
      for (const auto& [reg, flight] : flights) has_conflict_ |= leader(flight.product) == leader(position);
    }
    for (unsigned index = 0; index < accumulators.size(); ++index)
      flights[accumulators[index].index] = {position, index, 0};
    for (const uint32_t reg : flow_.dying_at(position)) flights.erase(reg);
  }

  void put_for_successors(const RegisterFlow::Block& block, const Flights& flights) {
    const std::string_view opcode = body_.instructions[block.last].spelling->opcode;
    const auto which =
        opcode == "bra" || opcode == "brx" ? &AccumulatorSteps::put_before : &AccumulatorSteps::put_after;
    using Place = std::pair<uint32_t, unsigned>;
    std::map<Place, uint32_t> filled;
    for (const uint32_t next : block.successors) {
      for (const auto& [reg, flight] : entries_[next].value_or(Flights())) {
        if (flights.contains(reg)) continue;
        const auto [entry, is_new] = filled.try_emplace({leader(flight.product), flight.index}, reg);
        if (is_new) record(block.last, which, reg, flight);
        has_conflict_ |= entry->second != reg;
      }
    }
    for (const auto& [reg, flight] : flights) has_conflict_ |= filled.contains({leader(flight.product), flight.index});
  }

  const ptx::Body& body_;
  std::vector<RegisterUses> uses_;
  RegisterFlow flow_;
  std::vector<uint32_t> leaders_;                // by position
  std::vector<std::optional<Flights>> entries_;  // by block; nothing if it is never reached
  std::map<uint32_t, size_t> numbers_;           // of buffers, by leader
  AccumulatorPlan plan_;
  bool is_recording_ = false;
  bool has_conflict_ = false;
};

}  // namespace

AccumulatorPlan plan_accumulators(const ptx::Body& body, bool is_kernel) {
  if (std::ranges::none_of(body.spellings, [](const ptx::Spelling& spelling) { return spelling.has("mma_async"); }))
    return {};
  // A function may return before it waits.
  std::optional<AccumulatorPlan> plan = is_kernel ? Planner(body).run() : std::nullopt;
  return plan ? std::move(*plan) : serial_plan(body);
}

}  // namespace softwarp::lower
