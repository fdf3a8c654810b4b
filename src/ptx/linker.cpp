#include "ptx/linker.hpp"

namespace softwarp::ptx {
namespace {

// The strongest claim to a name wins, and among equals the first.
Linkage strength(const Variable& variable) { return variable.linkage; }
Linkage strength(const Function& function) {
  return function.body.empty() && !function.aliasee ? Linkage::Extern : function.linkage;
}

std::string_view place(const Variable& variable) { return variable.place; }
std::string_view place(const Function& function) { return function.name; }

bool match(const Variable& a, const Variable& b) { return a.space == b.space; }
bool match(const Function& a, const Function& b) {
  return a.is_kernel == b.is_kernel && a.signature.matches(b.signature);
}

bool is_larger_common(const Variable& a, const Variable& b) {
  return a.linkage == Linkage::Common && b.linkage == Linkage::Common && a.bytes > b.bytes;
}
bool is_larger_common(const Function&, const Function&) { return false; }

bool differ_in_size(const Variable& a, const Variable& b) {
  const auto is_fixed = [](const Variable& variable) {
    return !variable.is_unsized() && variable.linkage != Linkage::Common;
  };
  return is_fixed(a) && is_fixed(b) && a.bytes != b.bytes;
}
bool differ_in_size(const Function&, const Function&) { return false; }

template <typename List>
std::vector<std::vector<Definition>> resolve(const std::deque<Module>& modules, List Module::* list) {
  std::unordered_map<std::string_view, Definition> winners;
  for (uint32_t m = 0; m < modules.size(); ++m) {
    for (uint32_t i = 0; i < (modules[m].*list).size(); ++i) {
      const auto& claim = (modules[m].*list)[i];
      if (claim.linkage == Linkage::Internal) continue;
      const auto [entry, is_new] = winners.try_emplace(claim.name, Definition{m, i});
      if (is_new) continue;
      const Module& other = modules[entry->second.module];
      const auto& holder = (other.*list)[entry->second.index];
      const bool is_twice = strength(claim) == Linkage::Visible && strength(holder) == Linkage::Visible;
      if (is_twice || !match(claim, holder)) {
        modules[m].text.fail_at(place(claim),
                                fmt::format("{} is {} in {}", quote(claim.name),
                                            is_twice ? "also defined" : "declared differently", other.text.name));
      }
      if (differ_in_size(claim, holder))
        modules[m].text.lapse_at(place(claim),
                                 fmt::format("{} has another size in {}", quote(claim.name), other.text.name));
      if (strength(claim) > strength(holder) || is_larger_common(claim, holder)) entry->second = {m, i};
    }
  }
  std::vector<std::vector<Definition>> definitions(modules.size());
  for (uint32_t m = 0; m < modules.size(); ++m) {
    for (const auto& item : modules[m].*list) {
      const Definition itself{m, uint32_t(definitions[m].size())};
      definitions[m].push_back(item.linkage == Linkage::Internal ? itself : winners.at(item.name));
    }
  }
  return definitions;
}

}  // namespace

Links link(const std::deque<Module>& modules) {
  Links links{resolve(modules, &Module::variables), resolve(modules, &Module::functions)};
  for (std::vector<Definition>& functions : links.functions) {
    for (Definition& definition : functions) {
      const Module& module = modules[definition.module];
      const Function& alias = module.functions[definition.index];
      if (alias.body.empty() && !alias.aliasee && alias.linkage != Linkage::Extern && modules.size() == 1)
        module.text.lapse_at(alias.name, quote(alias.name) + " is neither defined nor .extern");
      if (!alias.aliasee) continue;
      if (module.functions[*alias.aliasee].body.empty()) {
        module.text.fail_at(alias.name,
                            quote(alias.name) + " is an alias of a function that its module does not define");
      }
      definition.index = *alias.aliasee;
    }
  }
  return links;
}

}  // namespace softwarp::ptx
