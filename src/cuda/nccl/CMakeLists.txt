include(DropIn)

# The device API, and what NCCL has gained from 2.28.3 up to 2.32, so that programs which import these still load.
set(newer AllGatherConfig AllReduceConfig AlltoAllConfig BroadcastConfig GatherConfig ReduceConfig ReduceScatterConfig
          ScatterConfig CommGetUniqueId CommGrow CommMemStats CommQueryProperties CommResume CommRevoke CommSuspend
          DevCommCreate DevCommDestroy CftBarrierCreateRequirement GinBarrierCreateRequirement
          GinOutboxCreateRequirement LsaBarrierCreateRequirement GetCftDeviceLeInfo GetLsaDevicePointer
          GetLsaMultimemDevicePointer GetMultimemDeviceLeInfo GetMultimemDevicePointer GetPeerDeviceLeInfo
          GetPeerDevicePointer ParamBind ParamGet ParamGetAllParameterKeys ParamGetParameter ParamGetStr
          PutSignal Signal WaitSignal SetEncryption WinGetUserPtr)
list(TRANSFORM newer PREPEND nccl)
softwarp_library(nccl MAJORS 2 UNVERSIONED PREFIX nccl UNSUPPORTED 5 HEADERS ${SOFTWARP_NCCL_INCLUDE}/nccl.h NAMES ${newer})

# Apart from libnccl, since PyTorch links that and has another Gloo under the same names.
find_path(SOFTWARP_GLOO_INCLUDE gloo/transport/tcp/device.h REQUIRED)
find_library(SOFTWARP_GLOO gloo REQUIRED)
add_library(softwarp_gloo MODULE gloo/mesh.cpp)
target_include_directories(softwarp_gloo SYSTEM PRIVATE ${SOFTWARP_GLOO_INCLUDE})
target_compile_options(softwarp_gloo PRIVATE -O1)
target_link_libraries(softwarp_gloo PRIVATE ${SOFTWARP_GLOO})
add_dependencies(nccl2 softwarp_gloo)
install(TARGETS softwarp_gloo LIBRARY DESTINATION lib/softwarp)
