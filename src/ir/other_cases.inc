// A case label for every operation that is not lanewise, so that a switch over the rest needs no default, and a
// new operation does not build until it is handled.
#define CASE_Lanewise(name)
#define CASE_Pure(name) case ir::Op::name:
#define CASE_Crosslane(name) case ir::Op::name:
#define CASE_Reads(name) case ir::Op::name:
#define CASE_Writes(name) case ir::Op::name:
#define CASE_Terminates(name) case ir::Op::name:
#define OP(name, text, signature, attribute, effect, traits) CASE_##effect(name)
#include "ir/ops.def"
#undef OP
#undef CASE_Lanewise
#undef CASE_Pure
#undef CASE_Crosslane
#undef CASE_Reads
#undef CASE_Writes
#undef CASE_Terminates
