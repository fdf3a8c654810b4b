// Lapses against the table in forms/versions.def.
#pragma once

#include "ptx/module.hpp"
#include "ptx/spelling.hpp"

namespace softwarp::ptx {

// `what` is the subject of the message.
void check_age(const Module& module, std::string_view place, std::string_view what, uint32_t version,
               uint32_t target = 0);

void check_version_number(const Module& module, std::string_view place);
void check_target_name(const Module& module, std::string_view name);
void check_age_of_word(const Module& module, std::string_view word);
void check_age_of_spelling(const Module& module, std::string_view place, const Spelling& spelling);

// Whether a word is among some that spaces part.
bool is_listed(std::string_view word, std::string_view list);

}  // namespace softwarp::ptx
