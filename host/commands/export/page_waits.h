/* page_waits.h: the worst waits for a CPU, as the page's script takes them. */
#pragma once

#include <jansson.h>

#include "host/results/waits.h"

/* Of each kind. */
#define PAGE_WAITS 10

json_t *page_waits(const struct waits *w);
