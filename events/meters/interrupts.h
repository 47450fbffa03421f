/* interrupts.h: the tracepoints around this kernel's hard interrupts. */
#pragma once

#include "events/meters/meter.h"

struct interrupt {
	const char *name; /* an x86 vector's; NULL for handlers, whose entry has a name field */
	const struct format *entry;
	const struct format *exit; /* NULL unless asked for */
};

typedef int interrupt_visitor(struct meter *m, const struct interrupt *interrupt,
			      struct error *err);

/* Visits the device handlers' events, then each x86 vector's. Stops at the first error. */
int interrupts_each(struct meter *m, bool with_exit, interrupt_visitor *visit, struct error *err);

/* Finds the events of one x86 vector, such as "reschedule". False if they cannot be used. */
bool interrupt_find_vector(struct meter *m, const char *name, bool with_exit,
			   struct interrupt *out);

/* Counts the entries, or times from entry to exit. Of `where`, only the grouping is set. */
int interrupt_measure(struct meter *m, const struct interrupt *interrupt, struct subscription where,
		      struct error *err);

/* Makes m ready for interrupt_measure(). */
int interrupt_meter_init(struct meter *m, struct error *err);
