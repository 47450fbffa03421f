#include "daemon/inventory/provider.h"

const struct provider *const system_providers[] = { &perf_provider, &polled_provider, NULL };
