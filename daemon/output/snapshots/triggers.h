/* triggers.h: a sink that says when a selected counter passes its trigger_above or trigger_below.
 */
#pragma once

#include "daemon/config/selection.h"
#include "events/formulas/threshold.h"
#include "support/buffer.h"
#include "support/error.h"

struct trigger {
	size_t index; /* counts up from 0 */
	const struct counter *counter;
	struct threshold threshold;
	struct triggers *owner;
};

/* All borrowed. */
struct triggers_config {
	const struct selection *selection;
	const struct counter *lost_events; /* which no selection lists; may be NULL */
	unsigned cpu_count;
	/* Called from the sink. The result is as for a threshold's `passed`. */
	bool (*fired)(void *context, const struct trigger *trigger, const struct passing *passing);
	void *context;
};

struct triggers;

int triggers_open(struct triggers **out, const struct triggers_config *config, struct error *err);
void triggers_close(struct triggers *t);

struct sink triggers_sink(struct triggers *t);

size_t triggers_count(const struct triggers *t);
const struct trigger *triggers_at(const struct triggers *t, size_t index);

/* Whether memory has run out, so that some values are no longer compared. For the sink's thread. */
bool triggers_failed(const struct triggers *t);

/* Appends a firing in words; only within `fired`. With no passing, it is the trigger's condition.
 */
void trigger_describe(const struct trigger *trigger, const struct passing *passing,
		      struct buffer *out);
