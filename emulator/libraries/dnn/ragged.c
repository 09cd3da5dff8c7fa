#include "emulator/libraries/dnn/ragged.h"

CUresult ragged_transfer(const tensor *description, const double *offsets, void *memory, double *values,
                         bool stores, emu_execution *execution) {
  const int64_t *sizes = description->extent.sizes, *strides = description->strides;
  element_type type = description->type;
  int position_axis = strides[2] >= strides[3] ? 2 : 3;
  for (int64_t batch = 0; batch < sizes[0]; batch++) {
    layout part = {.count = 3};
    for (int axis = 1; axis < 4; axis++)
      part.sizes[axis - 1] = sizes[axis], part.steps[axis - 1] = strides[axis];
    int64_t room = (int64_t)(offsets[batch + 1] - offsets[batch]) / strides[position_axis];
    if (room <= 0) continue;
    part.sizes[position_axis - 1] = smaller(room, sizes[position_axis]);
    void *start = element_at(type, memory, (int64_t)offsets[batch]);
    TRY(emu_touch(execution, (emu_range){.name = "a ragged tensor",
                                         .address = start,
                                         .bytes = layout_bytes(&part, type),
                                         .written = stores}));
    for (int64_t head = 0; head < sizes[1]; head++) {
      for (int64_t row = 0; row < part.sizes[1]; row++) {
        void *line = element_at(type, start, head * strides[1] + row * strides[2]);
        double *place = values + ((batch * sizes[1] + head) * sizes[2] + row) * sizes[3];
        if (stores) elements_store(type, line, strides[3], part.sizes[2], place);
        if (!stores) elements_load(type, line, strides[3], part.sizes[2], place);
      }
    }
  }
  return CUDA_SUCCESS;
}
