// A module's index: all that it declares outside its functions' bodies. Views point into its text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ptx/lexer.hpp"
#include "ptx/types.hpp"

namespace softwarp::ptx {

enum class Space : uint8_t { Register, Global, Const, Shared, Local, Param };
enum class Linkage : uint8_t { Internal, Extern, Weak, Common, Visible };

// What a name at module scope stands for.
struct Symbol {
  bool is_function = false;
  uint32_t index = 0;
};

// An address among a variable's initial values.
struct InitialAddress {
  uint64_t offset = 0;
  Symbol symbol;
  std::string_view place;
  uint64_t addend = 0;
  bool is_generic = false;
  uint8_t first_byte = 0;  // which bytes of the address are stored
  uint8_t bytes = 8;
};

struct Variable {
  std::string name;
  std::string_view place;
  Space space = Space::Register;
  Linkage linkage = Linkage::Internal;
  Type type = Type::B32;
  uint8_t vector_length = 1;
  bool is_array = false;
  bool is_managed = false;
  bool has_initial_fields = false;  // of a texture, surface or sampler
  uint32_t alignment = 1;
  uint64_t bytes = 0;              // 0 for an array without a size
  std::vector<std::byte> initial;  // zeros follow
  std::vector<InitialAddress> addresses;

  bool is_unsized() const { return is_array && bytes == 0; }
  unsigned element_bytes() const { return (bits(type) + 7) / 8 * vector_length; }
};

struct Signature {
  std::vector<Variable> results;
  std::vector<Variable> parameters;

  // Whether the same bytes go in and come out.
  bool matches(const Signature& other) const;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  Linkage linkage = Linkage::Internal;
  Signature signature;
  std::string_view body;  // empty if it is only declared
  uint32_t body_line = 0;
  std::optional<uint32_t> aliasee;
  uint32_t max_threads = 0;
  uint32_t required_block[3] = {};
  uint32_t max_registers = 0;
  uint32_t least_resident_blocks = 0;  // .minnctapersm
  uint32_t required_cluster[3] = {};
  uint32_t max_cluster_blocks = 0;
  bool needs_cluster = false;  // .explicitcluster
  bool grid_counts_clusters = false;
};

struct Module {
  Text text;
  uint32_t version = 0;               // 83 for 8.3
  uint32_t target = 0;                // 80 for sm_80
  char target_suffix = 0;             // the a of sm_90a or the f of sm_100f, if it has one
  std::string_view narrow_addresses;  // the place of an .address_size 32
  bool maps_doubles = false;          // map_f64_to_f32
  bool is_for_debugging = false;      // built with -G
  std::deque<Variable> variables;
  std::vector<Function> functions;
  std::unordered_map<std::string_view, Symbol> symbols;
  // The .global and .const variables that are declared inside functions, by place.
  std::unordered_map<const char*, uint32_t> statics;
  std::unordered_map<uint32_t, std::string> files;  // from .file
  std::string_view debug_strings;                   // the section .debug_str
  uint64_t initialized_bytes = 0;
};

// Fills in an empty module from its text, which must outlive it.
void index_module(Module& module);

// The functions whose address the module takes, in code or in initial values. This reads all of its text.
std::vector<uint32_t> address_taken_functions(const Module& module);

}  // namespace softwarp::ptx
