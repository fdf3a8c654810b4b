// Tells the checker of launches and copies that are refused, and of the program asking about them.
#pragma once

#include <cuda_runtime_api.h>

namespace softwarp::runtime {

// Returns the result.
cudaError_t note_result(const char* what, cudaError_t result);
void note_question(cudaError_t error);

}  // namespace softwarp::runtime
