/* clock.h: time in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

uint64_t clock_read_ns(clockid_t clock);

/* CLOCK_MONOTONIC_RAW: the clock of every capture. */
uint64_t clock_now_ns(void);

/* A poll() timeout that ends at deadline_ns or just after: 0 if past, -1 for UINT64_MAX. */
int clock_timeout_ms(uint64_t deadline_ns);

/*
 * Reads a duration such as "250us", "1.5s" or "2m" (units ns, us, ms, s, m, h). A number without
 * a unit counts in bare_unit_ns; when that is 0, only "0" may go without one.
 */
bool clock_parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
