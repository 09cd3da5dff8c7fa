/* Zeroing, which collectives also ask for. */
#pragma once

#include "runtime/thunk/added.h"
