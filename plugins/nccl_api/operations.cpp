// The functions of NCCL's API that move and reduce data.
#include <string>

#include "group.hpp"
#include "handles.hpp"

namespace shunt::nccl {
namespace {

DataType to_data_type(ncclDataType_t type) {
  if (type < 0 || type >= ncclNumTypes) refuse_argument(std::to_string(type) + " is not a data type");
  return static_cast<DataType>(type);
}

/// The arguments of any of the functions below.
struct Call {
  Collective collective;
  const void* input;
  void* output;
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t op = ncclSum;
  int peer = 0;
};

/// The communicator must refuse a bad type or op too, since it is what tells the ranks that wait for the call.
Operation to_operation(const Member& member, const Call& call) {
  constexpr std::uint8_t kInvalid = 255;
  Operation operation{call.collective,    call.input,         call.output, call.count,
                      DataType{kInvalid}, ReduceOp{kInvalid}, call.peer};
  try {
    operation.type = to_data_type(call.type);
    operation.reduction = member.reduction(call.op, operation.type);
    return operation;
  } catch (const Error&) {
    try {
      member.ready()->check(operation);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error says more.
    }
    throw;
  }
}

ncclResult_t issue(const char* function, const Call& call, ncclComm_t comm, cudaStream_t stream) {
  return guard_in_group(function, [&] {
    const auto member = find_member(comm);
    submit(member, to_operation(*member, call), stream);
  });
}

Reduction to_premul_sum(const void* factor, DataType type, ncclScalarResidence_t residence) {
  if (factor == nullptr) refuse_argument("the factor is null");
  if (residence == ncclScalarDevice) return premul_sum_on_device(factor, type);
  if (residence != ncclScalarHostImmediate) refuse_argument(std::to_string(residence) + " is not a residence");
  return premul_sum(factor, type);
}

}  // namespace
}  // namespace shunt::nccl

using namespace shunt::nccl;
using shunt::Collective;

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* factor, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return guard(__func__, [&] {
    ncclRedOp_t& place = required(op, "the place for the op");
    const shunt::DataType data_type = to_data_type(type);
    place = find_member(comm)->add_reduction(to_premul_sum(factor, data_type, residence), data_type);
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return guard(__func__, [&] { find_member(comm)->remove_reduction(op); });
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Collective::all_reduce, input, output, count, type, op}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Collective::reduce_scatter, input, output, count, type, op}, comm, stream);
}

ncclResult_t ncclReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Collective::reduce, input, output, count, type, op, root}, comm, stream);
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue(__func__, {Collective::all_gather, input, output, count, type}, comm, stream);
}

ncclResult_t ncclAlltoAll(const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream) {
  return issue(__func__, {Collective::all_to_all, input, output, count, type}, comm, stream);
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Collective::broadcast, input, output, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclBcast(void* buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return issue(__func__, {Collective::broadcast, buffer, buffer, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclGather(const void* input, void* output, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                        cudaStream_t stream) {
  return issue(__func__, {Collective::gather, input, output, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclScatter(const void* input, void* output, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                         cudaStream_t stream) {
  return issue(__func__, {Collective::scatter, input, output, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return issue(__func__, {Collective::send, input, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Collective::receive, nullptr, output, count, type, ncclSum, peer}, comm, stream);
}
