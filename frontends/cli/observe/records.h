/* The files made of a request's records. */
#pragma once

#include <stdio.h>
#include <xrt.h>

/* Of the ranks in this process. */
typedef struct {
  const xrt_program *program;
  uint32_t first_rank;
  size_t count;
  const xrt_thunk_records **lists;
} rank_records;

/* For output_file_write. The content is a rank_records. */
bool write_trace(FILE *file, const void *content);
bool write_checksums(FILE *file, const void *content);

bool compare_checksums(const char *path, const rank_records *checksums);
