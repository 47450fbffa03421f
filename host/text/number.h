/* number.h: numbers for people, in any locale. Use as printf("%s", number_u64(n).text). */
#pragma once

#include <stdint.h>

#include "support/wide.h"

struct number {
	char text[64];
};

/* Every digit: "1,501,500". */
struct number number_u64(uint64_t value);
struct number number_wide(struct wide value);

/* "12,345.68"; "-" unless finite. */
struct number number_fixed(double value, int decimals);

/* Whole from 100 up, else with three significant digits: "12,346", "12.3", "0.00412". */
struct number number_real(double value);

/* At most six characters: "950", "12.3k", "1.50M". */
struct number number_short(double value);

/* "850 ns", "12.3 us", "1.50 ms", "2.00 s". */
struct number number_duration(uint64_t ns);

/* "512 B", "1.50 MiB". */
struct number number_bytes(uint64_t bytes);
