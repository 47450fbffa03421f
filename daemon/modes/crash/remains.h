/* remains.h: what an earlier boot left, once it has been rescued into a folder. */
#pragma once

#include "daemon/modes/crash/boot.h"
#include "daemon/modes/crash/plan.h"
#include "daemon/modes/crash/survey.h"

struct remains_of_cpu {
	struct buffer bytes;
	struct survey survey;
	bool was_stamped;
};

/* Times are on that boot's clock. It must stay in place. */
struct remains {
	struct boot boot;
	struct notes notes;
	struct crash_plan plan; /* loaded, with no engine yet */
	struct page_layout layout;
	struct remains_of_cpu *cpus;
	unsigned cpu_count;
	uint64_t since_ns;  /* when recording began */
	uint64_t origin_ns; /* the same if every ring reaches back so far; else the oldest record */
	uint64_t last_ns;   /* the newest record; 0 if there is none */
};

/*
 * -EPROTO, with the reason, if the records cannot be trusted to mean what the notes say. `now` is
 * the present boot. Call remains_close() either way.
 */
int remains_open(struct remains *r, const char *dir, const struct boot *now,
		 const struct machine *machine, struct error *err);
void remains_close(struct remains *r);

/* Gives the engine, which has been started at the origin, the notices of all that is missing. */
void remains_report(const struct remains *r, struct engine *engine, uint64_t resolution_ns);
