/* The PTX parser and interpreter. Device addresses are host addresses. Nothing here prints or aborts. */
#ifndef XRT_EMULATOR_PTX_PTX_H
#define XRT_EMULATOR_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each failure corresponds to the CUresult of the same name. */
typedef enum {
  PTX_OK,
  PTX_INVALID_PTX, /* bad syntax, or an instruction that is not implemented */
  PTX_OUT_OF_MEMORY,
  PTX_ILLEGAL_ADDRESS,
  PTX_MISALIGNED_ADDRESS,
  PTX_ILLEGAL_INSTRUCTION, /* a valid instruction used against the manual's rules */
  PTX_ASSERT,
  PTX_LAUNCH_FAILED,  /* trap */
  PTX_LAUNCH_TIMEOUT, /* a deadlock, or a wait that the host gave up on */
} ptx_status;

typedef struct {
  char message[512];
} ptx_error;

typedef struct ptx_module ptx_module;
typedef struct ptx_kernel ptx_kernel; /* owned by its module */

/* ---- Modules ---- */

/* Copies `text`, which may hold several modules one after another, and reads its declarations.
 * Function bodies are decoded at their first use. */
ptx_status ptx_module_parse(const char *text, size_t size, ptx_module **out_module, ptx_error *error);
void ptx_module_destroy(ptx_module *module);

/* The highest `.target` in the text: 90 for sm_90 and sm_90a. */
unsigned ptx_module_target(const ptx_module *module);

/* A `.global` or `.const` variable. */
typedef struct {
  const char *name;
  size_t size;
  size_t alignment;
} ptx_global;

size_t ptx_module_global_count(const ptx_module *module);
ptx_global ptx_module_global(const ptx_module *module, size_t index);

/* Gives global `i` the storage at `addresses[i]`, and writes its initialiser (or zeros) there.
 * Call once, before any kernel is prepared or launched. `ptx_host.resolve` must know the storage. */
ptx_status ptx_module_bind_globals(ptx_module *module, const uint64_t *addresses, ptx_error *error);

/* ---- Kernels ---- */

typedef struct {
  uint32_t offset; /* in the parameter block */
  uint32_t size;
} ptx_parameter;

typedef struct {
  const char *name;
  const ptx_parameter *parameters;
  uint32_t parameter_count;
  uint32_t parameter_bytes;
  uint32_t required_block[3];   /* .reqntid, or zeros */
  uint32_t max_block[3];        /* .maxntid, or zeros */
  uint32_t required_cluster[3]; /* .reqnctapercluster, or zeros */
  uint32_t max_cluster_rank;    /* .maxclusterrank, or zero */
  bool explicit_cluster;        /* .explicitcluster */
} ptx_kernel_info;

size_t ptx_module_kernel_count(const ptx_module *module);
ptx_kernel *ptx_module_kernel(ptx_module *module, size_t index);
/* NULL if there is none. */
ptx_kernel *ptx_module_find_kernel(ptx_module *module, const char *name);
const ptx_kernel_info *ptx_kernel_describe(const ptx_kernel *kernel);

/* What is known about a kernel once its body has been decoded. */
typedef struct {
  uint32_t static_shared_bytes;
  uint32_t local_bytes;
  bool waits_for_prerequisites; /* holds griddepcontrol.wait */
  bool launches_dependents;     /* holds griddepcontrol.launch_dependents */
} ptx_kernel_usage;

/* Decodes the kernel and what it calls; an unknown instruction is an error that names it.
 * Thread-safe, and cheap after the first call. `out_usage` may be NULL. */
ptx_status ptx_kernel_prepare(ptx_kernel *kernel, ptx_kernel_usage *out_usage, ptx_error *error);

/* ---- Tensor maps ---- */

#define PTX_TENSOR_MAP_MAGIC 0x70616d74u
#define PTX_TENSOR_MAX_RANK 5

/* The 128 bytes of a tiled CUtensorMap. The small fields hold the values of CUDA's enumerations. */
typedef struct {
  uint64_t address;
  uint64_t strides[PTX_TENSOR_MAX_RANK - 1]; /* in bytes, of dimensions 1 and up */
  uint64_t sizes[PTX_TENSOR_MAX_RANK];
  uint16_t box[PTX_TENSOR_MAX_RANK];
  uint8_t element_strides[PTX_TENSOR_MAX_RANK];
  uint8_t rank;
  uint8_t data_type;  /* CUtensorMapDataType */
  uint8_t interleave; /* CUtensorMapInterleave */
  uint8_t swizzle;    /* CUtensorMapSwizzle */
  uint8_t oob_fill;   /* CUtensorMapFloatOOBfill */
  uint32_t magic;
  uint8_t unused[24];
} ptx_tensor_map;

_Static_assert(sizeof(ptx_tensor_map) == 128, "a tensor map fills a CUtensorMap");

/* ---- Launches ---- */

/* The bytes [begin, end) of one allocation. */
typedef struct {
  uint64_t begin;
  uint64_t end;
  uint64_t mapped_end; /* Even speculative reads fault from here on; 0 if the host does not know. */
} ptx_extent;

typedef enum {
  PTX_ACCESS_READ,
  PTX_ACCESS_WRITE,
  PTX_ACCESS_SYNCHRONIZING, /* atomic, volatile, relaxed, acquire or release: meant to be concurrent */
} ptx_access_kind;

/* Global memory that a launch touched, every byte of it. */
typedef struct {
  uint64_t begin;
  uint64_t end;
  ptx_access_kind kind;
  /* No thread of the block had passed griddepcontrol.wait. True throughout a kernel that has none. */
  bool before_wait;
  bool is_invariant; /* ld.global.nc, which ptxas may move ahead of the wait */
} ptx_access;

/* What the interpreter needs from the driver. All but `report_accesses` may be called from several threads
 * at once. Only `resolve` is required. */
typedef struct {
  void *user;
  /* Finds the allocation that holds `address`, if this device may use it. Hits are cached for the launch. */
  bool (*resolve)(void *user, uint64_t address, ptx_extent *out_extent);
  /* cudaGraphSetConditional. Returns false for an unknown handle. */
  bool (*set_conditional)(void *user, uint64_t handle, uint32_t value);
  /* Asked again and again while the kernel polls memory that nothing changes; `seconds` is for how long.
   * Returning false ends the launch with PTX_LAUNCH_TIMEOUT. If NULL, the limit is ten seconds. */
  bool (*keep_waiting)(void *user, double seconds);
  /* Called once, on the launching thread, after a launch that succeeded. Ranges of one kind and phase are
   * sorted and disjoint. A kernel with very many scattered accesses has only some of them reported. */
  void (*report_accesses)(void *user, const ptx_access *accesses, size_t count);
  /* The text of one printf. */
  void (*print)(void *user, const char *text);
} ptx_host;

/* The caller has checked the shape against the device's limits and the kernel's directives. */
typedef struct {
  uint32_t grid[3]; /* in blocks */
  uint32_t block[3];
  uint32_t cluster[3]; /* zeros for a launch without clusters */
  uint32_t dynamic_shared_bytes;
  const void *parameters; /* ptx_kernel_info.parameter_bytes of them */
  uint32_t max_threads;   /* host threads to spread blocks over; zero for one per core */
  ptx_host host;
} ptx_launch;

/* Runs the kernel to its end, preparing it first if need be. Any number of launches may run at once. */
ptx_status ptx_kernel_launch(ptx_kernel *kernel, const ptx_launch *launch, ptx_error *error);

#endif
