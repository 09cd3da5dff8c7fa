/* Settings for the libraries that compute with OpenBLAS. */
#include <cblas.h>

/* Its idle threads spin between the emulator's small products, on the cores that kernels and other devices
 * need. On two cores that was a third of a language model's CPU time. */
__attribute__((constructor)) static void use_one_thread(void) {
  openblas_set_num_threads(1);
}
