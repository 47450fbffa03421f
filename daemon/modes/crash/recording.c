#include "daemon/modes/crash/recording.h"

#include <inttypes.h>

#include "daemon/config/merge.h"
#include "events/decode/page.h"
#include "protocol/folder.h"
#include "support/clock.h"
#include "support/text.h"

static int note_documents(struct recording *r, const struct selection *selection,
			  const struct options *o, struct error *err)
{
	const struct settings settings = merge_unattended(o);
	struct capture_folder folder;
	int rc = kernel_inventory_describe(&r->kernel, selection, &settings, true, &folder, err);
	notes_put(&r->notes, folder.events_xml, FOLDER_EVENTS);
	notes_put(&r->notes, folder.counters_xml, FOLDER_COUNTERS);
	notes_put(&r->notes, folder.captured_xml, FOLDER_CAPTURED);
	return rc;
}

/* Reserved memory is always divided into the system's pages. */
static int note_layout(struct recording *r, struct error *err)
{
	struct buffer header = { 0 };
	struct page_layout layout = { 0 };
	int rc = tracing_read(r->kernel.tracing, "events/header_page", &header, err);
	if (rc == 0 && !page_read_layout(buffer_text(&header), &layout))
		rc = error_set(err, EPROTO, "this kernel's events/header_page is not understood");
	notes_put_number(&r->notes, layout.long_bytes, "long_bytes");
	notes_put_number(&r->notes, (uint64_t)getpagesize(), "page_bytes");
	buffer_free(&header);
	return rc;
}

int recording_open(struct recording *r, const struct daemon *d, const struct reserved *reserved,
		   struct error *err)
{
	const struct selection *selection;
	*r = (struct recording){ .plan = { .machine = &d->machine, .notes = &r->notes } };
	int rc = kernel_inventory_open(&r->kernel, d, true, KERNEL_INVENTORY_STRICT, err);
	if (rc == 0)
		rc = inventory_select(r->kernel.inventory, &d->options->crash_counters, NULL,
				      &selection, err);
	if (rc == 0)
		rc = crash_plan_make(&r->plan, selection, tracing_formats(reserved->tracing), err);
	if (rc == 0)
		rc = note_documents(r, selection, d->options, err);
	return rc < 0 ? rc : note_layout(r, err);
}

static int stamp_rings(struct recording *r, const struct reserved *reserved,
		       const struct boot *boot, struct error *err)
{
	char stamp[96];
	text_format(stamp, sizeof(stamp), "gatord records: %s %" PRIu64 ".", boot->id,
		    clock_now_ns());
	notes_put(&r->notes, stamp, "stamp");
	notes_put_number(&r->notes, reserved->machine->cpu_count, "cpus");

	for (unsigned cpu = 0; cpu < reserved->machine->cpu_count; cpu++) {
		int rc = reserved_stamp(reserved, cpu, stamp, err);
		if (rc < 0)
			return rc;
		notes_put_number(&r->notes, (uint64_t)rc, "stamped %u", cpu);
	}
	return 0;
}

static int enable_events(const struct engine *engine, const struct reserved *reserved,
			 struct error *err)
{
	int rc = 0;
	for (size_t c = 0; c < engine_channel_count(engine); c++) {
		const struct channel *channel = engine_channel(engine, c);
		for (size_t i = 0; rc == 0 && i < channel->event_count; i++)
			rc = reserved_enable(reserved, &channel->events[i], err);
	}
	return rc;
}

/* The boot goes first: it shows a later start in this boot that the events are gatord's own. */
int recording_start(struct recording *r, const struct reserved *reserved, const struct boot *boot,
		    const char *dir, struct error *err)
{
	int rc = boot_save(boot, dir, err);
	if (rc == 0)
		rc = reserved_clear(reserved, err);
	if (rc == 0)
		rc = reserved_start(reserved, err);
	if (rc == 0)
		rc = stamp_rings(r, reserved, boot, err);
	if (rc == 0)
		rc = enable_events(r->plan.engine, reserved, err);
	if (rc < 0)
		return rc;

	notes_put_number(&r->notes, clock_now_ns(), "since_ns");
	return notes_save(&r->notes, dir, RECORDING_NOTES, err);
}

void recording_close(struct recording *r)
{
	crash_plan_free(&r->plan);
	notes_free(&r->notes);
	kernel_inventory_close(&r->kernel);
}
