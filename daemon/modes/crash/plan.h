/*
 * plan.h: how the counters of --crash-counters are evaluated. It is made from the running kernel
 * when recording begins, and written into notes. The next boot makes it again from those alone, as
 * event ids, addresses and the events files may all have changed by then.
 */
#pragma once

#include "daemon/config/selection.h"
#include "daemon/modes/crash/notes.h"
#include "daemon/system/machine/machine.h"
#include "daemon/system/names/target_names.h"
#include "events/catalogue/catalogue.h"
#include "events/engine/engine.h"
#include "support/arena.h"

/* Set the first two members and zero the rest. It must then stay in place. */
struct crash_plan {
	const struct machine *machine;
	struct notes *notes;
	struct selection selection;
	struct engine *engine; /* all of its channels share the one ring */
	struct formats *formats;
	struct target_names names;
	struct catalogue *catalogue; /* NULL unless it was loaded */
	struct arena arena;
};

/*
 * Opens the engine and puts the notes. -EINVAL if a counter cannot be recorded. The selection and
 * the formats are borrowed, and none of those may have been loaded yet.
 */
int crash_plan_make(struct crash_plan *p, const struct selection *selection,
		    struct formats *formats, struct error *err);

/* Reads the selection and the formats from the notes. */
int crash_plan_load(struct crash_plan *p, struct error *err);

/* After crash_plan_load(). config needs only the resolution and the sinks. */
int crash_plan_open_engine(struct crash_plan *p, struct engine_config config, struct error *err);

void crash_plan_free(struct crash_plan *p);
