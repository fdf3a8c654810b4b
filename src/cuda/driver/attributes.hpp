// Which attributes streams, launches and kernel nodes have, and the values that each takes.
#pragma once

#include <cuda.h>

namespace softwarp::device {

enum AttributeOwner : unsigned { kOfStream = 1, kOfLaunch = 2, kOfNode = 4 };

// Refuses what a GPU does. The value is null if the attribute is only read.
void check_attribute(AttributeOwner owner, CUlaunchAttributeID id, const CUlaunchAttributeValue* value = nullptr);

}  // namespace softwarp::device
