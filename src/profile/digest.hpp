// What the summary and the page both say.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace softwarp::profile {

// With commas between thousands.
std::string grouped(uint64_t number);

// Those with the most instructions first.
std::vector<const Profile::value_type*> busiest_first(const Profile& profile);

struct Figure {
  std::string name;
  std::string value;
};
std::vector<Figure> figures(const Counts& total);
// The most frequent launch shapes.
std::vector<Figure> shapes(const KernelProfile& kernel);

struct Problem {
  const Line* line;
  std::string text;
  uint64_t weight;
};
// The few lines with the most wasted sectors, bank conflicts or divergent branches.
std::vector<Problem> worst_lines(const KernelProfile& kernel);

class Sources {
 public:
  // A line's source, or its instruction; empty if the file cannot be read.
  std::string text(const Line& line);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace softwarp::profile
