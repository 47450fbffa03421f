#include "daemon/capture/losses.h"

#include <inttypes.h>

#include "support/array.h"

#define MAX_TEXTS_LOGGED 50

static void on_notice(void *context, const struct notice *notice)
{
	struct losses *l = context;
	if ((size_t)notice->kind >= ARRAY_SIZE(l->seen))
		return;

	l->seen[notice->kind] = true;
	l->counts[notice->kind] += notice->count;
	if ((notice->kind == NOTICE_REMARK || notice->kind == NOTICE_SOURCE_FAILED) &&
	    l->texts_logged < MAX_TEXTS_LOGGED) {
		l->texts_logged++;
		log_warn(l->log, "%s", notice->text);
	}
}

struct sink losses_sink(struct losses *l)
{
	static const struct sink_ops ops = { .notice = on_notice };
	return (struct sink){ .ops = &ops, .context = l };
}

void losses_log(const struct losses *l)
{
	static const char *const counted[ARRAY_SIZE(l->seen)] = {
		[NOTICE_LOST_EVENTS] =
			"events were lost, so totals are too low; try a larger --mmap-pages",
		[NOTICE_LOST_SCHEDULER] = "scheduler records or samples were lost in the kernel",
		[NOTICE_LOST_STACKS] = "records with call stacks were lost in the kernel",
		[NOTICE_THROTTLED] = "times, perf throttled sampling; choose a lower rate",
		[NOTICE_BAD_RECORDS] = "records or lines of trace text were not understood",
		[NOTICE_RAW_DROPPED] = "raw records were dropped, as the destination was too slow",
		[NOTICE_MISSED_PROBES] = "calls or returns were missed by probes",
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(counted); kind++)
		if (l->seen[kind] && counted[kind])
			log_warn(l->log, "%" PRIu64 " %s", l->counts[kind], counted[kind]);
	if (l->seen[NOTICE_COARSENED])
		log_warn(l->log,
			 "the destination or the daemon fell behind, so for a time the bins "
			 "were wider than asked; totals are not affected");
	if (l->seen[NOTICE_CPU_GAP])
		log_warn(l->log, "perf missed the first moments of a CPU that came online; "
				 "--collector ftrace has no such gap");
}
