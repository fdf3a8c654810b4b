// Graphs and memory, tried over ranges of cases. It is part of calls.cu, whose helpers it uses.
#pragma once

cudaError_t connect(bool from_kernel, bool to_kernel, cudaGraphEdgeData data) {
  cudaGraph_t graph = new_graph();
  cudaKernelNodeParams kernel;
  must(cudaGraphKernelNodeGetParams(node_of(one_kernel()), &kernel));
  const auto add = [&](bool is_kernel) {
    cudaGraphNode_t node;
    must(is_kernel ? cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel)
                   : cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
    return node;
  };
  const cudaGraphNode_t from = add(from_kernel), to = add(to_kernel);
  return cudaGraphAddDependencies(graph, &from, &to, &data, 1);
}

PROBE(more_edges_of_each_type_and_port) {
  for (const int kernels : {3, 2, 1}) {
    for (const unsigned char type : {0, 1}) {
      for (const unsigned char port : {0, 1, 2, 3}) show(int(connect(kernels & 2, kernels & 1, {port, 0, type})));
    }
  }
}

// A root, two nodes after it, and a join. The middle ones differ in their type.
cudaGraph_t diamond(bool makes_host_first, bool joins_host_first) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t root, middle[2], join;
  const cudaHostNodeParams host{do_nothing, nullptr};
  must(cudaGraphAddEmptyNode(&root, graph, nullptr, 0));
  if (makes_host_first) must(cudaGraphAddHostNode(&middle[!joins_host_first], graph, &root, 1, &host));
  must(cudaGraphAddEmptyNode(&middle[joins_host_first], graph, &root, 1));
  if (!makes_host_first) must(cudaGraphAddHostNode(&middle[!joins_host_first], graph, &root, 1, &host));
  must(cudaGraphAddEmptyNode(&join, graph, middle, 2));
  return graph;
}

PROBE(more_update_of_diamond_made_in_other_order) { show_update(diamond(true, true), diamond(false, true)); }

PROBE(more_update_of_diamond_joined_in_other_order) { show_update(diamond(true, true), diamond(false, false)); }

// Sets two words, one after the other, and the nodes are made in either order.
cudaGraph_t setting_twice(int* word, int last_value, bool makes_last_first) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t nodes[2];
  for (const bool is_last : {makes_last_first, !makes_last_first}) {
    const cudaMemsetParams area{word, 0, unsigned(is_last ? last_value : 1), 4, 1, 1};
    must(cudaGraphAddMemsetNode(&nodes[is_last], graph, nullptr, 0, &area));
  }
  must(cudaGraphAddDependencies(graph, &nodes[0], &nodes[1], nullptr, 1));
  return graph;
}

PROBE(more_update_gives_each_node_its_partners_parameters) {
  int* word = on_device();
  cudaGraphExec_t instance = instance_of(setting_twice(word, 2, false));
  cudaGraphExecUpdateResultInfo info;
  show(cudaGraphExecUpdate(instance, setting_twice(word, 3, true), &info));
  must(cudaGraphLaunch(instance, 0));
  show(fetch(word));
}

PROBE(more_update_moves_rows) {
  int *to = on_device(), *from = on_device();
  show_update(copying_rows(to, from, 64, 4), copying_rows(from, to, 64, 4));
}

PROBE(more_update_turns_a_copy_round) {
  int *device = on_device(), *host = pinned();
  show_update(
      captured([&](cudaStream_t stream) { cudaMemcpyAsync(device, host, 64, cudaMemcpyHostToDevice, stream); }),
      captured([&](cudaStream_t stream) { cudaMemcpyAsync(host, device, 64, cudaMemcpyDeviceToHost, stream); }));
}

PROBE(more_update_lengthens_a_copy_and_a_memset) {
  int *to = on_device(), *from = on_device();
  show_update(copying(to, from, 64), copying(to, from, 8192));
  show_update(clearing(to, 64, 1), clearing(to, 128, 1));
}

PROBE(more_conditional_graph_is_instantiated_again) {
  cudaGraph_t graph = new_graph(), body;
  must(add_if(graph, graph, &body));
  must(cudaGraphExecDestroy(instance_of(graph)));
  show_whether_instantiated(cudaSuccess, graph);
}

PROBE(more_conditional_handle_of_parent_and_of_stranger) {
  cudaGraph_t graph = new_graph(), body, inner;
  must(add_if(graph, graph, &body));
  show(add_if(body, graph, &inner));
  show(add_if(new_graph(), new_graph(), &inner));
}

PROBE(more_conditional_body_writes_a_word) {
  cudaGraph_t graph = new_graph(), body;
  must(add_if(graph, graph, &body));
  cudaStream_t stream = new_stream();
  int* word = on_device();
  must(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  must(cuStreamWriteValue32(stream, CUdeviceptr(word), 1, 0));
  show_whether_instantiated(cudaStreamEndCapture(stream, &body), graph);
}

PROBE(more_pool_access_of_each_kind) {
  for (const auto home : {cudaMemLocationTypeDevice, cudaMemLocationTypeHostNuma}) {
    for (const auto user : {cudaMemLocationTypeDevice, cudaMemLocationTypeHost}) {
      for (const auto flags :
           {cudaMemAccessFlagsProtNone, cudaMemAccessFlagsProtRead, cudaMemAccessFlagsProtReadWrite}) {
        const cudaMemPoolProps properties = pool_at(home);
        const cudaMemAccessDesc access{{user, 0}, flags};
        cudaMemPool_t pool;
        must(cudaMemPoolCreate(&pool, &properties));
        show(int(cudaMemPoolSetAccess(pool, &access, 1)));
      }
    }
  }
}

PROBE(more_pool_on_host_is_opened_after_its_allocation) {
  const cudaMemPoolProps properties = pool_at(cudaMemLocationTypeHostNuma);
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  cudaMemPool_t pool;
  int* word;
  must(cudaMemPoolCreate(&pool, &properties));
  must(cudaMallocFromPoolAsync(&word, 64, pool, 0));
  must(cudaMemPoolSetAccess(pool, &access, 1));
  set_word<<<1, 1>>>(word, 1);
  show(outcome());
  show(*word);
}

PROBE(more_mapping_on_host_is_used_by_kernel_without_access) {
  const CUdeviceptr address = mapped(kGranule, CU_MEM_LOCATION_TYPE_HOST_NUMA);
  must(allow(address, kGranule, CU_MEM_LOCATION_TYPE_HOST_NUMA));
  set_word<<<1, 1>>>(reinterpret_cast<int*>(address), 1);
  show(outcome());
}

PROBE(more_mapping_is_read_by_host) {
  const CUdeviceptr address = mapped(kGranule);
  must(allow(address, kGranule, CU_MEM_LOCATION_TYPE_DEVICE));
  show(*reinterpret_cast<volatile int*>(address));
}

PROBE(more_registered_range_is_used_to_the_end_of_its_page) {
  int* words = static_cast<int*>(mapped_by_host(PROT_READ | PROT_WRITE));
  must(cudaHostRegister(words + 16, 64, 0));
  set_word<<<1, 1>>>(words + 512, 7);
  show(outcome());
  show(words[512]);
}

PROBE(more_callback_reads_device_memory) {
  int* word = on_device();
  in_host_function([&] { return *static_cast<volatile int*>(word); });
}

PROBE(more_result_is_stored_in_device_memory) {
  int** slot = on_device<int*>(1);
  show_error_or_crash([&] { return cudaMalloc(slot, 64); });
}

PROBE(more_view_of_layers_and_of_mipmaps) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc layers{cudaResourceTypeArray}, mipmaps{cudaResourceTypeMipmappedArray};
  must(cudaMalloc3DArray(&layers.res.array.array, &format, {16, 16, 4}, cudaArrayLayered));
  must(cudaMallocMipmappedArray(&mipmaps.res.mipmap.mipmap, &format, {16, 16, 0}, 3));
  const cudaResourceViewDesc some_layers{cudaResViewFormatFloat1, 16, 16, 4, 0, 0, 1, 2};
  const cudaResourceViewDesc some_levels{cudaResViewFormatFloat1, 16, 16, 0, 1, 2};
  const cudaResourceViewDesc levels_by_their_size{cudaResViewFormatFloat1, 8, 8, 0, 1, 2};
  show(make_texture(layers, {}, &some_layers));
  show(make_texture(mipmaps, {}, &some_levels));
  show(make_texture(mipmaps, {}, &levels_by_their_size));
}

PROBE(more_attributes_have_their_owners) {
  for (const int id : {1, 2, 3, 5, 6, 8, 9, 10, 14, 15}) {
    cudaLaunchAttribute attribute{cudaLaunchAttributeID(id)};
    attribute.val.priority = id == cudaLaunchAttributeSynchronizationPolicy;
    show(int(cudaStreamSetAttribute(new_stream(), attribute.id, &attribute.val)));
    show(int(launch_with(attribute)));
    show(int(cudaGraphKernelNodeSetAttribute(node_of(one_kernel()), attribute.id, &attribute.val)));
    cudaGetLastError();
  }
}
