/* facts.h: what a capture says about itself, ahead of its values. */
#pragma once

#include "daemon/sources/source.h"
#include "support/child.h"

/* Call it once origin_ns is set, before the engine and the sources start. timer_hz may be 0. */
void facts_send(const struct source_env *env, const struct sink *sink, const char *collector,
		uint64_t timer_hz);

/* Two parts of that, for a capture that has no sources. Strings go with any logged event. */
void facts_send_choice(const struct sink *sink, const struct selection *selection,
		       const char *collector, uint64_t resolution_ns);
void facts_send_formats(const struct sink *sink, const struct engine *engine,
			struct formats *formats, bool needs_strings);

/* Call it once the sources are on. */
void facts_send_running(const struct source_env *env, const struct sink *sink);

/* How the command of -A ended. */
void facts_send_status(const struct sink *sink, const struct command_result *result);
