/* fuzz.h: what each fuzz target defines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* Optional. Runs once, before the first input. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
