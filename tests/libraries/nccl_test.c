/* NCCL, with one thread driving every rank. */
#include <nccl.h>

#include "tests/libraries/support.h"

/* A chunk of floats is larger than the rings that carry it. */
enum { RANKS = DEVICE_COUNT, LARGE = 150001, SMALL = 3 };

#define EACH_RANK for (int rank = 0; rank < RANKS; rank++)

/* Runs the statement for each rank, inside one group. */
#define GROUP(...)         \
  do {                     \
    OK(ncclGroupStart());  \
    EACH_RANK __VA_ARGS__; \
    OK(ncclGroupEnd());    \
  } while (0)
#define ON comms[rank], streams[rank]

static ncclComm_t comms[RANKS];
static double *values[RANKS];
static void *inputs[RANKS], *outputs[RANKS];

static int begin(void **state) {
  begin_test(state);
  return ncclCommInitAll(comms, RANKS, NULL);
}

static int end(void **state) {
  GROUP(OK(ncclCommAbort(comms[rank])));
  return end_test(state);
}

static void allocate(element_type type, size_t count, double unit) {
  EACH_RANK {
    use_device(rank);
    values[rank] = scaled(random_values(count), count, unit);
    inputs[rank] = upload(type, values[rank], count);
    outputs[rank] = upload(type, NULL, count);
  }
}

static void expect_chunk(int rank, size_t chunk, const double *expected, size_t count) {
  use_device(rank);
  EXPECT(ELEMENT_F32, (float *)outputs[rank] + chunk * count, expected, count, 0);
}

static double *reduced(ncclRedOp_t op, size_t count) {
  double *totals = scaled(values[0], count, 1);
  for (int rank = 1; rank < RANKS; rank++)
    for (size_t i = 0; i < count; i++) {
      double a = totals[i], b = values[rank][i];
      totals[i] = op == ncclProd ? a * b : op == ncclMax ? fmax(a, b) : op == ncclMin ? fmin(a, b) : a + b;
    }
  return scaled(totals, count, op == ncclAvg ? 1.0 / RANKS : 1);
}

static void all_reduce_has_every_operator_and_works_in_place(void **state) {
  static const struct {
    ncclDataType_t nccl;
    element_type type;
  } types[] = {{ncclFloat32, ELEMENT_F32},
               {ncclFloat64, ELEMENT_F64},
               {ncclInt32, ELEMENT_I32},
               {ncclInt64, ELEMENT_I64}};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    for (ncclRedOp_t op = ncclSum; op < ncclNumOps; op++) {
      allocate(types[i].type, 600, 32);
      GROUP(OK(ncclAllReduce(inputs[rank], inputs[rank], 600, types[i].nccl, op, ON)));
      EXPECT(types[i].type, inputs[RANKS - 1], reduced(op, 600), 600, 0);
    }
}

static void large_messages_wrap_around(void **state) {
  allocate(ELEMENT_F32, LARGE, 1);
  GROUP(OK(ncclAllReduce(inputs[rank], outputs[rank], LARGE, ncclFloat, ncclSum, ON)));
  EACH_RANK expect_chunk(rank, 0, reduced(ncclSum, LARGE), LARGE);
  GROUP({
    OK(ncclSend(inputs[rank], LARGE, ncclFloat, (rank + 1) % RANKS, ON));
    OK(ncclRecv(outputs[rank], LARGE, ncclFloat, (rank + RANKS - 1) % RANKS, ON));
  });
  EACH_RANK expect_chunk((rank + 1) % RANKS, 0, values[rank], LARGE);
}

static void collectives_put_each_chunk_in_its_place(void **state) {
  enum { ROOT = 2 };
  allocate(ELEMENT_F32, RANKS * SMALL, 1);
  double *sums = reduced(ncclSum, RANKS * SMALL);
  GROUP(OK(ncclAllGather(inputs[rank], outputs[rank], SMALL, ncclFloat, ON)));
  EACH_RANK expect_chunk(1, rank, values[rank], SMALL);
  GROUP(OK(ncclAlltoAll(inputs[rank], outputs[rank], SMALL, ncclFloat, ON)));
  EACH_RANK expect_chunk(1, rank, values[rank] + SMALL, SMALL);
  GROUP(OK(ncclReduceScatter(inputs[rank], outputs[rank], SMALL, ncclFloat, ncclSum, ON)));
  EACH_RANK expect_chunk(rank, 0, sums + rank * SMALL, SMALL);
  GROUP(OK(ncclBroadcast(inputs[rank], outputs[rank], SMALL, ncclFloat, ROOT, ON)));
  EACH_RANK expect_chunk(rank, 0, values[ROOT], SMALL);
  GROUP(OK(ncclScatter(inputs[rank], outputs[rank], SMALL, ncclFloat, ROOT, ON)));
  EACH_RANK expect_chunk(rank, 0, values[ROOT] + rank * SMALL, SMALL);
  GROUP(OK(ncclGather(inputs[rank], rank == ROOT ? outputs[rank] : NULL, SMALL, ncclFloat, ROOT, ON)));
  EACH_RANK expect_chunk(ROOT, rank, values[rank], SMALL);
  GROUP(
      OK(ncclReduce(inputs[rank], rank == ROOT ? outputs[rank] : NULL, SMALL, ncclFloat, ncclSum, ROOT, ON)));
  expect_chunk(ROOT, 0, sums, SMALL);
}

static void a_communicator_keeps_its_order_across_streams(void **state) {
  allocate(ELEMENT_F32, 2 * SMALL, 1);
  CUstream side[RANKS];
  EACH_RANK {
    use_device(rank);
    OK(cuStreamCreate(&side[rank], CU_STREAM_NON_BLOCKING));
  }
#define FIRST OK(ncclAllReduce(inputs[rank], outputs[rank], SMALL, ncclFloat, ncclSum, ON))
#define SECOND                                                                                     \
  OK(ncclBroadcast(inputs[rank], (float *)outputs[rank] + SMALL, SMALL, ncclFloat, 0, comms[rank], \
                   side[rank]))
  for (int round = 0; round < 8; round++) {
    GROUP(FIRST);
    GROUP(SECOND);
    GROUP((FIRST, SECOND));
  }
  EACH_RANK {
    expect_chunk(rank, 0, reduced(ncclSum, SMALL), SMALL);
    expect_chunk(rank, 1, values[0], SMALL);
    OK(cuStreamDestroy(side[rank]));
  }
}

static void graphs_replay_and_outlive_no_communicator(void **state) {
  allocate(ELEMENT_F32, SMALL, 1);
  CUgraph graphs[RANKS];
  EACH_RANK {
    use_device(rank);
    begin_capture();
    for (int i = 0; i < 2; i++) OK(ncclAllReduce(inputs[rank], inputs[rank], SMALL, ncclFloat, ncclSum, ON));
    graphs[rank] = end_capture();
  }
  assert_true(graph_has_node(graphs[0], CU_GRAPH_NODE_TYPE_EVENT_RECORD));
  CUgraph kept;
  OK(cuGraphClone(&kept, graphs[0]));
  EACH_RANK {
    use_device(rank);
    launch_and_destroy(graphs[rank]);
  }
  EXPECT(ELEMENT_F32, inputs[RANKS - 1], scaled(reduced(ncclSum, SMALL), SMALL, RANKS), SMALL, 0);
  assert_true(xrt_emulator_set("TIMEOUT", "1"));
  REFUSED(ncclCommAbort(comms[0]), ncclSystemError, "destroy the graph");
  assert_true(xrt_emulator_set("TIMEOUT", NULL));
  comms[0] = NULL;
  OK(cuGraphDestroy(kept));
}

static void split_orders_ranks_by_key(void **state) {
  ncclComm_t halves[RANKS];
  allocate(ELEMENT_F32, SMALL, 1);
  GROUP(
      OK(ncclCommSplit(comms[rank], rank == 3 ? NCCL_SPLIT_NOCOLOR : rank % 2, -rank, &halves[rank], NULL)));
  assert_null(halves[3]);
  GROUP(if (halves[rank])
            OK(ncclBroadcast(inputs[rank], outputs[rank], SMALL, ncclFloat, 0, halves[rank], streams[rank])));
  expect_chunk(0, 0, values[2], SMALL);
  expect_chunk(1, 0, values[1], SMALL);
  int count, place, device;
  OK(ncclCommCount(halves[2], &count));
  OK(ncclCommUserRank(halves[2], &place));
  OK(ncclCommCuDevice(halves[2], &device));
  assert_true(count == 2 && place == 0 && device == 2);
  EACH_RANK OK(ncclCommDestroy(halves[rank]));
}

static void a_mismatch_is_an_asynchronous_error_and_hangs_until_the_abort(void **state) {
  allocate(ELEMENT_F32, SMALL, 1);
  GROUP(OK(ncclAllReduce(inputs[rank], outputs[rank], rank == 1 ? 2 : SMALL, ncclFloat, ncclSum, ON)));
  ncclResult_t error = ncclSuccess;
  while (error == ncclSuccess) {
    assert_int_equal(cuStreamQuery(streams[0]), CUDA_ERROR_NOT_READY);
    OK(ncclCommGetAsyncError(comms[0], &error));
  }
  REFUSED(error, ncclInvalidUsage, "rank 1 runs ncclAllReduce(2 float32");
  OK(ncclCommAbort(comms[0]));
  comms[0] = NULL;
  OK(cuStreamSynchronize(streams[0]));
}

static void non_blocking_calls_wait_to_be_polled(void **state) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclUniqueId id;
  ncclResult_t status;
  OK(ncclGetUniqueId(&id));
  allocate(ELEMENT_F32, SMALL, 1);
  EACH_RANK {
    OK(ncclCommDestroy(comms[rank]));
    use_device(rank);
    assert_int_equal(ncclCommInitRankConfig(&comms[rank], RANKS, id, rank, &config), ncclInProgress);
    REFUSED(ncclCommCount(comms[rank], &(int){0}), ncclInvalidArgument, "ncclCommGetAsyncError");
    OK(ncclCommGetAsyncError(comms[0], &status));
    assert_int_equal(status, rank + 1 < RANKS ? ncclInProgress : ncclSuccess);
  }
  EACH_RANK {
    OK(ncclCommGetAsyncError(comms[rank], &status));
    REFUSED(ncclAllReduce(inputs[rank], outputs[rank], SMALL, ncclFloat, ncclSum, comms[rank],
                          CU_STREAM_PER_THREAD),
            ncclInvalidUsage, "thread of its own");
    assert_int_equal(ncclAllReduce(inputs[rank], outputs[rank], SMALL, ncclFloat, ncclSum, ON),
                     ncclInProgress);
    OK(cuStreamSynchronize(streams[rank]));
    OK(ncclCommGetAsyncError(comms[rank], &status));
    OK(status);
  }
  expect_chunk(0, 0, reduced(ncclSum, SMALL), SMALL);
}

static void arguments_are_checked(void **state) {
  allocate(ELEMENT_F32, RANKS * SMALL, 1);
  int rank = 1;
  float *x = inputs[rank], host[SMALL] = {0};
  REFUSED(ncclAllGather(x, x, SMALL, ncclFloat, ON), ncclInvalidArgument, "in place");
  REFUSED(ncclSend(x, SMALL, ncclFloat, RANKS, ON), ncclInvalidArgument, "no rank 4");
  REFUSED(ncclSend(host, SMALL, ncclFloat, 0, ON), ncclInvalidArgument, "not device memory");
  REFUSED(ncclSend(x, 1000, ncclFloat, 0, ON), ncclInvalidArgument, "the send buffer");
  REFUSED(ncclSend(x, SMALL, ncclNumTypes, 0, ON), ncclInvalidArgument, "not a data type");
  REFUSED(ncclSend(x, SMALL, ncclFloat, 0, comms[rank], streams[0]), ncclInvalidArgument,
          "the stream on device 0");
  REFUSED(ncclGroupEnd(), ncclInvalidUsage, "no ncclGroupStart");
  ncclComm_t others[2];
  REFUSED(ncclCommInitAll(others, 2, (int[]){1, 1}), ncclInvalidUsage, "both use device 1");
  REFUSED(ncclCommInitRank(others, 1, (ncclUniqueId){0}, 0), ncclInvalidArgument, "ncclGetUniqueId");
  REFUSED(ncclCommInitRankConfig(others, 1, (ncclUniqueId){0}, 0, &(ncclConfig_t){0}), ncclInvalidArgument,
          "NCCL_CONFIG_INITIALIZER");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(all_reduce_has_every_operator_and_works_in_place),
      LIBRARY_TEST(large_messages_wrap_around),
      LIBRARY_TEST(collectives_put_each_chunk_in_its_place),
      LIBRARY_TEST(a_communicator_keeps_its_order_across_streams),
      LIBRARY_TEST(graphs_replay_and_outlive_no_communicator),
      LIBRARY_TEST(split_orders_ranks_by_key),
      LIBRARY_TEST(a_mismatch_is_an_asynchronous_error_and_hangs_until_the_abort),
      LIBRARY_TEST(non_blocking_calls_wait_to_be_polled),
      LIBRARY_TEST(arguments_are_checked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
