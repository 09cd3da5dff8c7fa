/* The state of a running kernel. A worker is a host thread that runs one cluster of blocks at a time. */
#ifndef XRT_EMULATOR_PTX_MACHINE_MACHINE_H
#define XRT_EMULATOR_PTX_MACHINE_MACHINE_H

#include "emulator/ptx/program.h"

/* Hot loops are compiled a second time for AVX2 and FMA, and the loader picks. */
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define HOT __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define HOT
#endif
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Two registers are the same or do not overlap, so lanes are independent. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `lane` is declared here. */
#ifdef __clang__
#define FOR_ALL_LANES(lane) for (unsigned lane = 0; lane < WARP_SIZE; lane++)
#else
#define FOR_ALL_LANES(lane) _Pragma("GCC ivdep") for (unsigned lane = 0; lane < WARP_SIZE; lane++)
#endif
#define FOR_EACH_LANE(lane, mask)                                                                    \
  for (uint32_t lane##_left = (mask), lane; lane##_left && ((lane) = first_lane(lane##_left), true); \
       lane##_left &= lane##_left - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
  BARRIER_COUNT = 16,
  POISON = 0xff, /* NaN in every floating-point type but the narrowest */
  SITE_COUNT = 256,
  EXTENT_CACHE_SIZE = 16,
};

typedef struct ptx_block ptx_block;
typedef struct ptx_worker ptx_worker;

/* Lanes of a warp that are at the same instruction. */
typedef struct {
  const ptx_instruction *next;
  uint32_t lanes;
  enum { PATH_READY, PATH_YIELDED, PATH_AWAITS_LANES, PATH_AWAITS_BARRIER } state;
} ptx_path;

struct ptx_warp {
  uint8_t *registers;
  const ptx_instruction *current;
  ptx_worker *worker;
  ptx_block *block;
  uint8_t *local;
  uint32_t local_stride;
  uint32_t index; /* in its block */
  uint32_t alive;
  bool has_polled; /* since its last backward branch */

  uint32_t at_barrier[BARRIER_COUNT]; /* lanes */
  uint32_t barrier_votes, barrier_voters;
  uint32_t at_cluster_barrier; /* lanes */

  uint32_t copy_groups[WARP_SIZE]; /* committed by each lane */
  uint32_t bulk_groups[WARP_SIZE];
  PTX_ARRAY(struct ptx_pending_copy) copies;

  uint32_t path_count;
  ptx_path paths[WARP_SIZE];
};

typedef struct {
  uint32_t arrived_warps; /* a bit for each */
  uint32_t threads;       /* that it waits for; zero for all */
  uint32_t votes, voters;
} ptx_barrier;

struct ptx_block {
  uint32_t id[3];
  uint32_t rank;   /* in its cluster */
  uint8_t *shared; /* at address SHARED_BASE */
  ptx_warp *warps;
  uint32_t live_warps; /* a bit for each */
  bool has_waited;     /* griddepcontrol.wait */
  ptx_barrier barriers[BARRIER_COUNT];
  uint32_t *tensor_memory;     /* NULL until a kernel allocates some */
  uint32_t tensor_allocations; /* a bit for every 32 columns */
};

/* What an instruction's last access to global memory found. Distant instructions share one. */
typedef struct {
  ptx_extent extent;
  uint32_t access; /* in the worker's log */
} ptx_site;

struct ptx_worker {
  ptx_escape escape;
  ptx_pool pool;
  const ptx_kernel *kernel;
  const ptx_program *program;
  const ptx_launch *launch;
  uint32_t cluster_shape[3];
  uint32_t block_count, warps_per_block, threads_per_block;
  uint32_t shared_bytes;
  ptx_block *blocks;
  PTX_ARRAY(struct ptx_bulk_copy) bulk_copies;

  /* What a round over the warps did, to tell waiting from working. */
  bool has_progressed, polls_global_memory;
  uint64_t poll_digest;

  ptx_site sites[SITE_COUNT];
  ptx_extent extents[EXTENT_CACHE_SIZE];
  uint32_t extent_count;
  PTX_ARRAY(ptx_access) accesses;
};

static inline unsigned first_lane(uint32_t mask) {
  return (unsigned)__builtin_ctz(mask);
}
static inline void *lanes_of(const ptx_warp *warp, uint32_t operand) {
  return __builtin_assume_aligned(warp->registers + operand, 64);
}
static inline uint32_t *lanes_32(const ptx_warp *warp, uint32_t operand) {
  return lanes_of(warp, operand);
}
static inline uint64_t *lanes_64(const ptx_warp *warp, uint32_t operand) {
  return lanes_of(warp, operand);
}
static inline uint64_t read_lane(const ptx_warp *warp, uint32_t operand, unsigned lane, bool is_wide) {
  return is_wide ? lanes_64(warp, operand)[lane] : lanes_32(warp, operand)[lane];
}
static inline void write_lane(const ptx_warp *warp, uint32_t operand, unsigned lane, bool is_wide,
                              uint64_t bits) {
  if (is_wide) {
    lanes_64(warp, operand)[lane] = bits;
  } else {
    lanes_32(warp, operand)[lane] = (uint32_t)bits;
  }
}
static inline uint32_t predicate_of(bool condition) {
  return condition ? UINT32_MAX : 0;
}
static inline uint8_t *local_memory(const ptx_warp *warp, unsigned lane) {
  return warp->local + (size_t)lane * warp->local_stride;
}

/* 1 << lane. A table vectorises where a shift by the loop's counter does not. */
extern const uint32_t ptx_lane_bits[WARP_SIZE];

/* The lanes in which a predicate is true. */
static ALWAYS_INLINE uint32_t true_lanes(const ptx_warp *warp, uint32_t operand) {
  const uint32_t *predicate = lanes_32(warp, operand);
  uint32_t mask = 0;
  FOR_ALL_LANES(lane) mask |= predicate[lane] & ptx_lane_bits[lane];
  return mask;
}

/* Notes that the warp read `value` from memory that it may be waiting on. */
static inline void note_poll(ptx_warp *warp, uint64_t address, uint64_t value) {
  warp->has_polled = true;
  warp->worker->poll_digest = (warp->worker->poll_digest ^ address ^ value << 1) * 0x9e3779b97f4a7c15u + 1;
}

/* Ends the launch with a message that names the thread and the warp's current instruction. */
_Noreturn void ptx_fault(const ptx_warp *warp, unsigned lane, ptx_status status, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* warp.c: runs until every lane has exited, sleeps or has yielded. False if nothing could run. */
bool ptx_run_warp(ptx_warp *warp);
void ptx_wake_lanes(ptx_warp *warp, uint32_t lanes);

/* barriers.c */
void ptx_arrive(ptx_warp *warp, uint32_t id, uint32_t threads, uint32_t lanes);
/* Barriers do not wait for threads that have exited. */
void ptx_release_barriers_after_exit(ptx_warp *warp);

/* cluster.c */
void ptx_worker_prepare(ptx_worker *worker);
void ptx_start_cluster(ptx_worker *worker, uint64_t index);
typedef enum { CLUSTER_DONE, CLUSTER_WORKING, CLUSTER_POLLING } ptx_cluster_state;
/* Gives each warp a turn. */
ptx_cluster_state ptx_step_cluster(ptx_worker *worker);
_Noreturn void ptx_report_stall(const ptx_worker *worker, const char *what);

#endif
