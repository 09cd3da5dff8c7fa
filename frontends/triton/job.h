/* One of Triton's requests, as a call of the runner. */
#pragma once

#include "frontends/triton/model.h"
#include "serving/merging.h"

typedef struct job {
  served_instance *instance;
  triton_request *request; /* NULL once it is answered. */
  int64_t start;

  xrt_call call;
  checked_call checked;
  size_t rows;
  sequence_step step;
  bool was_batched;

  /* The rest is private. */
  triton_response *response;
  xrt_value *values; /* The inputs, and then the outputs. */
  struct host_copy *copies;
  char *sequence_id;
} job;

/* Checks the request, and has Triton allocate its outputs. Finish the job even after a failure. */
bool job_prepare(job *self, served_instance *instance, triton_request *request, int64_t start, failure *why);
bool job_is_cancelled(const job *self);
/* Answers with the outputs, or with `why` unless that is NULL, and gives the request back to Triton. */
void job_finish(job *self, const failure *why, int64_t compute_start, int64_t compute_end);
