// How the ranks of a new communicator find each other. Its id holds an address and a secret.
#pragma once

#include <nccl.h>

#include "transport.hpp"

namespace softwarp::nccl {

// Starts a thread that serves one meeting.
ncclUniqueId open_rendezvous();

// Waits for all the ranks.
std::shared_ptr<Transport> connect_ranks(const ncclUniqueId& id, int rank, int ranks);

}  // namespace softwarp::nccl
