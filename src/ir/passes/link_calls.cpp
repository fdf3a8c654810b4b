#include <algorithm>
#include <optional>
#include <unordered_map>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/liveness.hpp"
#include "ir/passes/passes.hpp"
#include "support/round_up.hpp"

namespace softwarp::ir {
namespace {

// Inlining one function may add this many instructions to a kernel, and far fewer once all have added kMuchAdded.
constexpr size_t kInliningBudget = 8000;
constexpr size_t kSmallBudget = 100;
constexpr size_t kMuchAdded = 30'000;
constexpr size_t kJoinedCallSize = 40;
constexpr Access kStackAccess{.space = Space::Local, .internal = true};

// Which functions are joined, and not inlined: one of every cycle of calls at least, and those over the budget.
std::vector<bool> choose_joined(const Unit& unit) {
  const size_t count = unit.functions.size();
  std::vector<std::vector<size_t>> callees(count);
  std::vector<size_t> sizes(count);
  std::vector<size_t> calls(count);
  for (size_t f = 0; f < count; ++f) {
    for (const Block& block : unit.functions[f].blocks) {
      sizes[f] += block.insts.size();
      for (const Inst& inst : block.insts) {
        if (inst.op == Op::Call) ++calls[callees[f].emplace_back(inst.attribute.bits())];
      }
    }
  }
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(count);
  std::vector<bool> joined(count);
  std::vector<std::pair<size_t, size_t>> path{{0, 0}};
  size_t added = 0;
  while (!path.empty()) {
    auto& [f, next] = path.back();
    states[f] = State::Open;
    if (next < callees[f].size()) {
      const size_t callee = callees[f][next++];
      if (states[callee] == State::Open) joined[callee] = true;
      if (states[callee] == State::New) path.emplace_back(callee, 0);
      continue;
    }
    for (const size_t callee : callees[f]) sizes[f] += joined[callee] ? kJoinedCallSize : sizes[callee];
    const size_t growth = calls[f] > 1 ? sizes[f] * (calls[f] - 1) : 0;
    if (growth > (added < kMuchAdded ? kInliningBudget : kSmallBudget)) joined[f] = true;
    if (!joined[f]) added += growth;
    states[f] = State::Done;
    path.pop_back();
  }
  return joined;
}

// The values of a block that are made before one of its instructions and used after it.
class LiveValues {
 public:
  explicit LiveValues(const Block& block) : block_(block), next_(block.insts.data()), live_(block.params) {}

  // Ask in the order of the instructions.
  std::span<const Value> across(const Inst& inst) {
    if (last_uses_.empty()) {
      for (const Inst& user : block_.insts) {
        for (const Value arg : user.args) last_uses_[arg] = &user;
      }
    }
    for (; next_ != &inst; ++next_) {
      for (unsigned i = 0; i < next_->result_count; ++i) live_.push_back(next_->result(i));
    }
    std::erase_if(live_, [&](Value value) { return !last_uses_.contains(value) || last_uses_[value] <= &inst; });
    return live_;
  }

 private:
  const Block& block_;
  const Inst* next_;
  std::vector<Value> live_;
  std::unordered_map<Value, const Inst*> last_uses_;
};

class Inliner {
 public:
  explicit Inliner(Unit& unit) : unit_(unit), is_joined_(choose_joined(unit)), regions_(unit.functions.size()) {}

  Function run() {
    out_.name = unit_.functions[0].name;
    out_.new_block();
    stack_pointer_ = out_.new_variable(Type::B32);
    region(0);
    while (!pending_.empty()) {
      const Copy copy = std::move(pending_.back());
      pending_.pop_back();
      instantiate(copy);
    }
    Region& kernel = *regions_[0];
    out_.frame_bytes = joined_calls_.empty() ? kernel.frame_bytes : round_up(kernel.frame_bytes, 16);
    builder_.move_to(block_id(0));
    builder_.write(kernel.frame, builder_.u32(0));
    builder_.write(stack_pointer_, builder_.u32(round_up(out_.frame_bytes, 16)));
    builder_.jump(kernel.body);
    if (!joined_calls_.empty()) join_regions();
    return std::move(out_);
  }

 private:
  // The kernel or a joined function, with all that is inlined into it.
  struct Region {
    BlockId entry, body, exit;
    Variable frame, entry_stack, caller;
    std::vector<Variable> params, results;
    uint32_t frame_bytes = 0;
    uint32_t frame_alignment = 16;
    std::vector<BlockId> continuations;
  };

  // One instance of a function, still to be copied.
  struct Copy {
    size_t function, region;
    uint32_t frame_offset;
    BlockId entry, exit;
    std::vector<Variable> params, results;
    uint32_t call = 0;  // the site of the call that it is inlined at
  };

  // Its block jumps to the continuation until join_regions has found what is live there.
  struct JoinedCall {
    BlockId block;
    size_t callee;
    uint32_t site;
    std::vector<Value> args;
  };

  Copy plan_copy(size_t function, size_t region, uint32_t frame_offset, uint32_t call = 0) {
    const Function& source = unit_.functions[function];
    Copy copy{function, region, uint32_t(round_up(frame_offset, source.frame_alignment)), out_.new_block(),
              out_.new_block()};
    for (const Value param : source.blocks[0].params) copy.params.push_back(out_.new_variable(source.type(param)));
    for (const Type type : source.results) copy.results.push_back(out_.new_variable(type));
    copy.call = call;
    pending_.push_back(copy);
    return copy;
  }

  Region& region(size_t function) {
    if (regions_[function]) return *regions_[function];
    const Copy copy = plan_copy(function, function, 0);
    const auto word = [&] { return out_.new_variable(Type::B32); };
    Region& made = regions_[function].emplace(
        Region{out_.new_block(), copy.entry, copy.exit, word(), word(), word(), copy.params, copy.results});
    // Placeholders, which show liveness what a return will read.
    Builder(out_, made.entry).effect(Op::Exit, {});
    Builder exit(out_, made.exit);
    exit.read(made.caller);
    exit.read(made.entry_stack);
    exit.effect(Op::Exit, {});
    return made;
  }

  void set_stack_pointer(Value value) {
    unit_.uses_stack = true;
    builder_.trap_if(builder_.lt_u(builder_.special(Special::LocalBytes), value), Failure::StackOverflow);
    builder_.write(stack_pointer_, value);
  }

  // Each inlined copy has sites of its own, which know its call.
  uint32_t site_in(const Copy& copy, uint32_t original, std::unordered_map<uint32_t, uint32_t>& made) {
    if (!copy.call || original >= unit_.sites.size()) return original;
    const auto [entry, is_new] = made.try_emplace(original);
    if (!is_new) return entry->second;
    Site site = unit_.sites[original];
    site.call = copy.call;
    entry->second = unit_.add_site(site);
    return entry->second;
  }

  void instantiate(const Copy& copy) {
    const Function& source = unit_.functions[copy.function];
    Region& home = *regions_[copy.region];
    home.frame_bytes = std::max(home.frame_bytes, copy.frame_offset + source.frame_bytes);
    home.frame_alignment = std::max(home.frame_alignment, source.frame_alignment);
    const size_t first_variable = out_.variables.size();
    for (const Type type : source.variables) out_.new_variable(type);
    const Variable entry_stack = out_.new_variable(Type::B32);
    const bool moves_stack = std::ranges::any_of(source.blocks, [](const Block& block) {
      return std::ranges::count(block.insts, Op::StackRestore, &Inst::op) > 0;
    });
    std::vector<BlockId> blocks{copy.entry};
    while (blocks.size() < source.blocks.size()) blocks.push_back(out_.new_block());

    values_.resize(source.value_count());
    for (auto value = Value(0); value < values_.size(); value = Value(value + 1)) {
      if (source.is_constant(value)) values_[value] = out_.constant(source.type(value), source.bits(value));
    }
    builder_.move_to(copy.entry);
    for (size_t i = 0; i < copy.params.size(); ++i) values_[source.blocks[0].params[i]] = builder_.read(copy.params[i]);
    builder_.write(entry_stack, builder_.read(stack_pointer_));

    std::unordered_map<uint32_t, uint32_t> sites;
    for (size_t b = 0; b < blocks.size(); ++b) {
      builder_.move_to(blocks[b]);
      LiveValues live(source.blocks[b]);
      for (const Inst& inst : source.blocks[b].insts) {
        const uint32_t site = site_in(copy, inst.site, sites);
        builder_.set_site(site);
        std::vector<Value> args = inst.args;
        for (Value& arg : args) arg = values_[arg];
        switch (inst.op) {
          case Op::Frame: values_[inst.result()] = builder_.add(builder_.read(home.frame), copy.frame_offset); break;
          case Op::StackSave: values_[inst.result()] = builder_.read(stack_pointer_); break;
          case Op::StackRestore: set_stack_pointer(args[0]); break;
          case Op::Call: copy_call(copy, live.across(inst), inst, site, std::move(args)); break;
          case Op::Return:
            for (size_t i = 0; i < args.size(); ++i) builder_.write(copy.results[i], args[i]);
            if (moves_stack) builder_.write(stack_pointer_, builder_.read(entry_stack));
            builder_.jump(copy.exit);
            break;
          default: {
            Inst& made = out_.blocks[builder_.block()].insts.emplace_back(
                Inst{inst.op, inst.result_count, Value(out_.value_count()), site, inst.attribute, std::move(args)});
            if (inst.op == Op::Read || inst.op == Op::Write) made.attribute = first_variable + inst.attribute.bits();
            for (unsigned i = 0; i < inst.result_count; ++i) {
              values_[inst.result(i)] = out_.new_value(source.type(inst.result(i)));
            }
          }
        }
      }
      for (const Edge& edge : source.blocks[b].edges) out_.blocks[builder_.block()].edges.push_back({blocks[edge.to]});
    }
  }

  void copy_call(const Copy& caller, std::span<const Value> live, const Inst& call, uint32_t site,
                 std::vector<Value> args) {
    const Function& source = unit_.functions[caller.function];
    const size_t callee = call.attribute.bits();

    // The call ends the block, so the values that outlive it go through variables.
    std::vector<std::pair<Value, Variable>> carried;
    for (const Value value : live)
      builder_.write(carried.emplace_back(value, out_.new_variable(source.type(value))).second, values_[value]);

    std::vector<Variable> results;
    if (is_joined_[callee]) {
      results = region(callee).results;
      joined_calls_.push_back({builder_.block(), callee, site, std::move(args)});
      const BlockId continuation = out_.new_block();
      builder_.jump(continuation);
      builder_.move_to(continuation);
    } else {
      const Copy inlined = plan_copy(callee, caller.region, caller.frame_offset + source.frame_bytes, site);
      for (size_t i = 0; i < args.size(); ++i) builder_.write(inlined.params[i], args[i]);
      builder_.jump(inlined.entry);
      builder_.move_to(inlined.exit);
      results = inlined.results;
    }
    for (const auto& [value, variable] : carried) values_[value] = builder_.read(variable);
    for (unsigned i = 0; i < call.result_count; ++i) values_[call.result(i)] = builder_.read(results[i]);
  }

  // For each continuation, the variables that its call must save.
  std::vector<std::vector<Variable>> find_saved() {
    std::vector<VariableUses> uses = variable_uses(out_);
    uses[stack_pointer_] = {};
    for (const std::optional<Region>& each : regions_) {
      for (const Variable result : each ? each->results : std::vector<Variable>{}) uses[result] = {};
    }
    std::vector<bool> is_continuation(out_.blocks.size());
    for (const JoinedCall& call : joined_calls_) is_continuation[out_.blocks[call.block].edges[0].to] = true;
    std::vector<std::vector<Variable>> saved(out_.blocks.size());
    LiveRanges ranges(out_);
    for (size_t variable = 0; variable < uses.size(); ++variable) {
      for (const BlockId block : ranges.find(uses[variable])) {
        if (is_continuation[block]) saved[block].push_back(Variable(variable));
      }
    }
    return saved;
  }

  void join_call(const JoinedCall& call, const std::vector<std::vector<Variable>>& all_saved) {
    Region& callee = *regions_[call.callee];
    const BlockId continuation = out_.blocks[call.block].edges[0].to;
    const BlockId restore = out_.new_block();
    Builder after(out_, restore);
    builder_.set_site(call.site);
    after.set_site(call.site);
    out_.blocks[call.block].insts.pop_back();
    builder_.move_to(call.block);

    // Widest first, so that each is aligned. The stack pointer itself comes last.
    std::vector<Variable> saved = all_saved[continuation];
    std::stable_sort(saved.begin(), saved.end(), [&](auto a, auto b) { return out_.variables[a] > out_.variables[b]; });
    saved.push_back(stack_pointer_);
    std::vector<Value> values;
    uint32_t bytes = 0;
    for (const Variable variable : saved) {
      values.push_back(builder_.read(variable));
      bytes += out_.variables[variable] == Type::B64 ? 8 : 4;
    }
    const Value base = builder_.bit_and(builder_.add(values.back(), 7), ~uint64_t{7});
    set_stack_pointer(builder_.add(base, bytes));
    const Value base_after = after.sub(after.read(stack_pointer_), bytes);
    for (uint32_t i = 0, offset = 0; i < saved.size(); ++i) {
      const Type type = out_.variables[saved[i]];
      const Type held = std::max(type, Type::B32);
      Access access = kStackAccess;
      access.bytes = width(held) / 8;
      builder_.store(builder_.boolean(true), builder_.add(base, offset), builder_.resize(values[i], held), access);
      const Value loaded = after.load(held, after.boolean(true), after.add(base_after, offset), access);
      after.write(saved[i], type == Type::B1 ? after.ne(loaded, 0U) : after.resize(loaded, type));
      offset += access.bytes;
    }
    after.jump(continuation);

    for (size_t i = 0; i < call.args.size(); ++i) builder_.write(callee.params[i], call.args[i]);
    builder_.write(callee.caller, builder_.u32(callee.continuations.size()));
    callee.continuations.push_back(restore);
    builder_.jump(callee.entry);
    entry_sites_[call.callee] = call.site;
  }

  void join_regions() {
    const auto saved = find_saved();
    for (const JoinedCall& call : joined_calls_) join_call(call, saved);
    for (size_t f = 1; f < regions_.size(); ++f) {
      if (!regions_[f]) continue;
      const Region& each = *regions_[f];
      out_.blocks[each.entry] = out_.blocks[each.exit] = {};
      builder_.set_site(entry_sites_[f]);
      builder_.move_to(each.entry);
      const Value stack = builder_.read(stack_pointer_);
      const Value frame =
          builder_.bit_and(builder_.add(stack, each.frame_alignment - 1), -uint64_t{each.frame_alignment});
      builder_.write(each.entry_stack, stack);
      builder_.write(each.frame, frame);
      set_stack_pointer(builder_.add(frame, each.frame_bytes));
      builder_.jump(each.body);
      builder_.move_to(each.exit);
      builder_.write(stack_pointer_, builder_.read(each.entry_stack));
      builder_.dispatch(each.caller, each.continuations);
    }
  }

  Unit& unit_;
  std::vector<bool> is_joined_;
  std::vector<std::optional<Region>> regions_;
  Function out_;
  Builder builder_{out_};
  Variable stack_pointer_{};
  std::vector<Copy> pending_;
  std::vector<JoinedCall> joined_calls_;
  std::unordered_map<size_t, uint32_t> entry_sites_;
  std::vector<Value> values_;  // the copy of each value of the function being copied
};

}  // namespace

void link_calls(Unit& unit) {
  Function kernel = Inliner(unit).run();
  remove_unreachable_blocks(kernel);
  unit.functions.clear();
  unit.functions.push_back(std::move(kernel));
}

}  // namespace softwarp::ir
