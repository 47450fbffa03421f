/* saved_symbols.h: fills the cache with the files that a saved capture's stacks name. */
#pragma once

#include <stdio.h>

#include "host/symbols/symbol_cache.h"
#include "support/log.h"

/*
 * Reads the folder through, and may fetch for long. A failure is only a warning, since the capture
 * is whole. Each file that could not be had gets a line on `notes`, unless that is NULL.
 */
void saved_symbols_fetch(const char *folder, const struct file_source *source, FILE *notes,
			 const struct log *log);
