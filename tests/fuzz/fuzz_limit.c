/* Whatever parses as a limit is judged, and is kept only if its figure has a value. */
#include <math.h>
#include <stdlib.h>

#include "host/commands/report/fail_if.h"
#include "tests/fuzz/fuzz.h"

#define COLUMNS 4

static void fill(struct sheet *sheet)
{
	for (unsigned i = 0; i < COLUMNS && sheet_begin_column(sheet, "run", 1000); i++) {
		struct subject *x =
			sheet_whole(sheet, "x", (struct presence){ .has_values = true });
		sheet_add(sheet, x, "total", "B", FIGURE_ADDS_UP,
			  (struct sheet_cell){ .value = i, .low = i, .high = i });
		sheet_add(sheet, sheet_group(sheet, x, i ? "a" : "b"), "p99", "ns", 0,
			  (struct sheet_cell){ .value = 64, .low = 64, .high = 64 + i });
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct sheet sheet = { .column_count = COLUMNS };
	struct limits limits = { 0 };
	struct error err;
	fill(&sheet);
	if (text && limits_add(&limits, text, true, &err) == 0) {
		const struct limit *l = limits.all.items;
		limits_judge(&limits, &sheet, COLUMNS / 2);
		if (l->outcome == LIMIT_KEPT ? isnan(l->after) : !*l->remark.text)
			abort();
	}
	limits_free(&limits);
	sheet_free(&sheet);
	free(text);
	return 0;
}
