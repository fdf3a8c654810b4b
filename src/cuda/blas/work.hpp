// The way onto a stream.
#pragma once

#include <functional>

#include "api.hpp"

namespace softwarp::blas {

using Work = std::function<void()>;

// Runs `work` in the order of the handle's stream, or makes it a node of the graph that the stream is capturing.
void enqueue(const Handle& handle, Work work);

// Null unless `stream` is capturing.
CUgraph capturing_graph(CUstream stream);

// OpenBLAS ends its threads before a fork, and hangs if they are busy. Handlers run newest first, so this is called
// once OpenBLAS has added its own.
void pause_work_during_forks();

}  // namespace softwarp::blas
