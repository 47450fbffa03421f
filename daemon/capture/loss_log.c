#include "daemon/capture/loss_log.h"

#include <inttypes.h>
#include <stdio.h>

/* The text of these only names what the ring or the queue held. */
static bool is_overflow(const struct notice *notice)
{
	return notice->count &&
	       (notice->kind == NOTICE_LOST_EVENTS || notice->kind == NOTICE_LOST_SCHEDULER ||
		notice->kind == NOTICE_RAW_DROPPED);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct loss_log *l = context;
	size_t known = l->losses.texts.count;
	losses_add(&l->losses, notice);
	if (l->losses.texts.count > known && notice->kind != NOTICE_MISSED_PROBES)
		log_warn(l->log, "%s%s", is_overflow(notice) ? "records are being lost: " : "",
			 notice->text);
}

struct sink loss_log_sink(struct loss_log *l)
{
	static const struct sink_ops ops = { .notice = on_notice };
	return (struct sink){ .ops = &ops, .context = l };
}

void loss_log_totals(const struct loss_log *l)
{
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
		const struct notice_meaning *m = notice_meaning(kind);
		uint64_t amount = losses_amount(&l->losses, kind);
		if (!l->losses.of[kind].notices || !m->what || kind == NOTICE_SOURCE_FAILED)
			continue;

		const char *verb = amount == 1 ? " was " : " were ";
		char number[24] = "";
		if (amount)
			snprintf(number, sizeof(number), "%" PRIu64 " ", amount);
		if (kind == NOTICE_COARSENED)
			log_warn(l->log, "for a time the bins were wider than asked. %s",
				 m->effect);
		else
			log_warn(l->log, "%s%s%s%s. %s", number, notice_what(m, amount),
				 m->fate ? verb : "", m->fate ? m->fate : "", m->effect);
	}
}
