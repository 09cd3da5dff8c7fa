#include "thunks/sort/radix.h"

extern const xrt_builtin xrt_kernels_sort;

static bool fits_a_tile(const xrt_radix_sort *sort) {
  return sort->pass.rows.length <= XRT_TILE;
}

static size_t spare_count(const xrt_radix_sort *sort) {
  size_t wanted = sort->pass.kept < sort->pass.rows.length ? 2 : 1;
  return XRT_MIN(wanted, sort->key_size - 1);
}

void xrt_radix_plan(xrt_radix_sort *sort, xrt_scratch *scratch) {
  if (fits_a_tile(sort)) return;
  const xrt_rows *rows = &sort->pass.rows;
  sort->counts = xrt_scratch_add(scratch, rows->count * XRT_DIGITS * (rows->chunks + 1) * sizeof(uint32_t));
  for (size_t i = 0; i < spare_count(sort); i++) {
    sort->keys[i] = xrt_scratch_add(scratch, rows->count * rows->length * sort->key_size);
    sort->values[i] = xrt_scratch_add(scratch, rows->count * rows->length * sort->pass.value_size);
  }
}

xrt_status xrt_radix_load(xrt_loader *loader, const xrt_radix_sort *sort, xrt_radix_kernels *out_kernels) {
  const xrt_builtin *module = &xrt_kernels_sort;
  if (fits_a_tile(sort)) {
    return xrt_load_keyed_kernel(loader, module, "xrt_sort_tile", sort->key_size, &out_kernels->tile);
  }
  XRT_TRY(xrt_load_keyed_kernel(loader, module, "xrt_sort_count", sort->key_size, &out_kernels->count));
  XRT_TRY(xrt_load_keyed_kernel(loader, module, "xrt_sort_scatter", sort->key_size, &out_kernels->scatter));
  return xrt_builtin_function(loader->scope, module, "xrt_sort_offsets", &out_kernels->offsets,
                              loader->error);
}

static xrt_status launch(xrt_run *run, CUfunction kernel, unsigned blocks, const xrt_sort_pass *pass) {
  return xrt_run_builtin(run, kernel, blocks, XRT_TILE_THREADS, pass, sizeof *pass);
}

static xrt_status enqueue_pass(xrt_run *run, const xrt_radix_kernels *kernels, const xrt_sort_pass *pass) {
  unsigned blocks = xrt_rows_blocks(&pass->rows);
  if (kernels->tile) return launch(run, kernels->tile, blocks, pass);
  XRT_TRY(launch(run, kernels->count, blocks, pass));
  if (pass->rows.chunks > 1) {
    unsigned digits = (unsigned)pass->rows.count * XRT_DIGITS;
    XRT_TRY(launch(run, kernels->offsets, digits / XRT_SORT_DIGITS_PER_BLOCK, pass));
  }
  return launch(run, kernels->scatter, blocks, pass);
}

xrt_status xrt_radix_enqueue(xrt_run *run, const xrt_radix_sort *sort, const xrt_radix_kernels *kernels,
                             xrt_pairs input, xrt_pairs output, CUdeviceptr scratch) {
  if (!sort->pass.rows.count || !sort->pass.kept) return XRT_OK;
  xrt_sort_pass pass = sort->pass;
  pass.counts = scratch + sort->counts;
  for (size_t left = fits_a_tile(sort) ? 1 : sort->key_size; left--; pass.shift += XRT_DIGIT_BITS) {
    size_t spare = (left + 1) % 2;
    xrt_pairs sorted = output;
    if (left && spare < spare_count(sort)) {
      sorted = (xrt_pairs){scratch + sort->keys[spare], scratch + sort->values[spare]};
    }
    pass.keys = input.keys;
    pass.values = input.values;
    pass.sorted_keys = sorted.keys;
    pass.sorted_values = sorted.values;
    pass.kept = left ? pass.rows.length : sort->pass.kept;
    XRT_TRY(enqueue_pass(run, kernels, &pass));
    input = sorted;
  }
  return XRT_OK;
}
