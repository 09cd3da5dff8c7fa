/* Counts and fails what libxrt and its codecs take from the host: memory, mappings and threads. The program
 * must link libxrt statically. The emulator's and the C library's own calls pass through. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes the `nth` from now fail, once; 0 cancels. Returns what was left of the previous countdown. */
uint64_t heap_fail(uint64_t nth);
/* The emulated cuDNN uses jansson too, so the codecs count only while this is on. */
void heap_watch_codecs(bool is_on);
/* Blocks and mappings that have not been given back. */
size_t heap_live(void);
