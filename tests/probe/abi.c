/* Compiles only if the probe's own declarations agree with the toolkit's. */
#include <cuda.h>

#include "../../c_sources/probe/sources/driver/abi.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD(ours, name, theirs, their_name) SAME(offsetof(struct ours, name), offsetof(theirs, their_name))

SAME(RESULT_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(RESULT_NOT_FOUND, CUDA_ERROR_NOT_FOUND);
SAME(LOOK_UP_PER_THREAD, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
SAME(CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(0, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(LIMIT_STACK, CU_LIMIT_STACK_SIZE);
SAME(LIMIT_HEAP, CU_LIMIT_MALLOC_HEAP_SIZE);
SAME(ATTRIBUTE_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(ATTRIBUTE_THREADS_EACH, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
SAME(ATTRIBUTE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(ATTRIBUTE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(POOL_RESERVED, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
SAME(GRAPH_RESERVED, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT);
SAME(NODE_CHILD_GRAPH, CU_GRAPH_NODE_TYPE_GRAPH);
SAME(NODE_ALLOC, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
SAME(NODE_FREE, CU_GRAPH_NODE_TYPE_MEM_FREE);
SAME(ARRAY_LAYERED, CUDA_ARRAY3D_LAYERED);
SAME(ARRAY_CUBEMAP, CUDA_ARRAY3D_CUBEMAP);
SAME(ARRAY_SPARSE, CUDA_ARRAY3D_SPARSE);
SAME(ARRAY_DEFERRED, CUDA_ARRAY3D_DEFERRED_MAPPING);
SAME(LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
#if CUDA_VERSION >= 13050
SAME(LOCATION_PART_OF_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
FIELD(location, id, CUmemLocation, localized.deviceId);
#endif
SAME(ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED);
SAME(ALLOCATION_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED);
SAME(OPERATION_MAP, CU_MEM_OPERATION_TYPE_MAP);
SAME(SUBRESOURCE_TAIL, CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL);

FIELD(placement, location, CUmemAllocationProp, location);
FIELD(placement, location, CUmemPoolProps, location);
FIELD(placement, type, CUmemPoolProps, allocType);
FIELD(alloc_node, bytes, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
FIELD(alloc_node, address, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
SAME(sizeof(struct alloc_node), sizeof(CUDA_MEM_ALLOC_NODE_PARAMS));
FIELD(graph_node, alloc.address, CUgraphNodeParams, alloc.dptr);
FIELD(flat_array, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
FIELD(array, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
FIELD(array_mapping, array, CUarrayMapInfo, resource);
FIELD(array_mapping, tiles.extent, CUarrayMapInfo, subresource.sparseLevel.extentWidth);
FIELD(array_mapping, tail.bytes, CUarrayMapInfo, subresource.miptail.size);
FIELD(array_mapping, operation, CUarrayMapInfo, memOperationType);
FIELD(array_mapping, allocation, CUarrayMapInfo, memHandle);
SAME(sizeof(struct array_mapping), sizeof(CUarrayMapInfo));

SAME(RESULT_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(NODE_KERNEL, CU_GRAPH_NODE_TYPE_KERNEL);
SAME(NODE_COPY, CU_GRAPH_NODE_TYPE_MEMCPY);
SAME(NODE_FILL, CU_GRAPH_NODE_TYPE_MEMSET);
SAME(NODE_WAIT, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
SAME(NODE_RECORD, CU_GRAPH_NODE_TYPE_EVENT_RECORD);
SAME(NODE_STREAM_VALUES + 1, CU_GRAPH_NODE_TYPE_CONDITIONAL);
SAME(EXTRA_END, CU_LAUNCH_PARAM_END_AS_INT);
SAME(EXTRA_BUFFER, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
SAME(EXTRA_BUFFER_SIZE, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
SAME(MEMORY_HOST, CU_MEMORYTYPE_HOST);
SAME(MEMORY_ARRAY, CU_MEMORYTYPE_ARRAY);
SAME(POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);

FIELD(launch_config, stream, CUlaunchConfig, hStream);
FIELD(kernel_node, parameters, CUDA_KERNEL_NODE_PARAMS_v1, kernelParams);
FIELD(kernel_node, extra, CUDA_KERNEL_NODE_PARAMS_v1, extra);
FIELD(kernel_node, kernel, CUDA_KERNEL_NODE_PARAMS, kern);
SAME(sizeof(struct kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS));
FIELD(copy_2d, from.end.type, CUDA_MEMCPY2D, srcMemoryType);
FIELD(copy_2d, to.end.array, CUDA_MEMCPY2D, dstArray);
FIELD(copy_3d, from.end.host, CUDA_MEMCPY3D, srcHost);
FIELD(copy_3d, to.end.device, CUDA_MEMCPY3D, dstDevice);
FIELD(copy_3d, to.end.array, CUDA_MEMCPY3D_PEER, dstArray);
SAME(sizeof(struct copy_3d), sizeof(CUDA_MEMCPY3D));
FIELD(batched_copy_3d, from.address_or_array, CUDA_MEMCPY3D_BATCH_OP, src.op.array.array);
FIELD(batched_copy_3d, to.address_or_array, CUDA_MEMCPY3D_BATCH_OP, dst.op.ptr.ptr);
SAME(sizeof(struct batched_copy_3d), sizeof(CUDA_MEMCPY3D_BATCH_OP));
SAME(sizeof(struct fill_node), sizeof(CUDA_MEMSET_NODE_PARAMS));
FIELD(resource, address_or_array, CUDA_RESOURCE_DESC, res.linear.devPtr);
FIELD(graph_node, kernel.parameters, CUgraphNodeParams, kernel.kernelParams);
FIELD(graph_node, copy.ends, CUgraphNodeParams, memcpy.copyParams);
FIELD(graph_node, fill.address, CUgraphNodeParams, memset.dst);
FIELD(graph_node, child, CUgraphNodeParams, graph.graph);
FIELD(graph_node, event, CUgraphNodeParams, eventRecord.event);
