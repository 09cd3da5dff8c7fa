/* cuSPARSE's description of a matrix, which cuSOLVER's sparse routines also take. */
#ifndef XRT_EMULATOR_LIBRARIES_SOLVER_CUSPARSE_H
#define XRT_EMULATOR_LIBRARIES_SOLVER_CUSPARSE_H

#include <cusparse.h>
#include <stdbool.h>

/* Every one describes a general matrix with indices from zero. */
bool sparse_description_is_valid(cusparseMatDescr_t description);

#endif
