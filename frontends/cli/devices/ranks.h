/* Which of a program's ranks this process runs, and on which GPUs: the --gpus and --mesh options. */
#pragma once

#include <argp.h>
#include <xrt.h>

#include "frontends/cli/devices/launcher.h"

typedef struct {
  int32_t *gpus;
  size_t gpu_count;
  bool prints_mesh;
  const char *mesh_proto;
} rank_options;

/* Its input is a zeroed rank_options. */
extern const struct argp ranks_argp;

typedef struct {
  process_place process;
  uint32_t first;
  size_t count;
  xrt_device **devices;
} rank_list;

/* Joins the launcher if the program has several ranks. The devices live in the pool. */
bool ranks_open(const rank_options *options, const xrt_device_options *device, const xrt_program *program,
                int64_t timeout_ms, rank_list *out_ranks);
