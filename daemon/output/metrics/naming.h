/* naming.h: from a counter's name and units to those of a Prometheus metric. */
#pragma once

#include "events/catalogue/counter.h"
#include "support/buffer.h"
#include "support/sink.h"

/* Appends the name. Returns the factor that turns the series' integers into the name's unit. */
double naming_add_metric(struct buffer *out, const struct counter *counter, const char *part,
			 enum series_kind kind);

/* Appends the name of a metric about the distribution of the main series: `word`, then the unit. */
void naming_add_spread(struct buffer *out, const struct counter *counter, const char *part,
		       const char *word, enum series_kind kind);

/* Append other people's text, escaped for a HELP line and for a label's value. */
void naming_add_help(struct buffer *out, const char *text);
void naming_add_label(struct buffer *out, const char *text);
