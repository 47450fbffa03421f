#include "protocol/documents/counters.h"

#include <string.h>
#include <strings.h>

#include "protocol/documents/captured.h"
#include "protocol/wire.h"
#include "support/xml/writer.h"

/* Ends each note. The protocol has no escape for it, so a broken bar stands in within a note. */
#define NOTE_END "|"
#define BROKEN_BAR "\xc2\xa6"
#define NOTE_LIMIT 1000

#define PROBES_INSTRUCTIONS "probes-instructions"
#define RELAYS_COMMANDS "relays-commands"

static const char *const *read_names(struct counters_document *d, const struct xml_element *root,
				     const char *element, size_t *count)
{
	const char **names = arena_alloc(&d->arena, xml_count(root, element), sizeof(*names));
	if (!names)
		return NULL;
	xml_for_each(e, root, element) {
		const char *name = xml_get(e, "name");
		names[(*count)++] = name ? name : "";
	}
	return names;
}

static void read_warnings(struct counters_document *d, const char *text)
{
	struct setup_warning *warnings = arena_alloc(&d->arena, NOTE_LIMIT, sizeof(*warnings));
	d->warnings = warnings;
	while (warnings && d->warning_count < NOTE_LIMIT) {
		text += strspn(text, NOTE_END " \n");
		size_t length = strcspn(text, NOTE_END);
		size_t heading = strcspn(text, NOTE_END "\n");
		if (!length)
			return;
		size_t detail = heading < length ? heading + 1 : length;
		warnings[d->warning_count++] = (struct setup_warning){
			arena_copy_part(&d->arena, text, heading),
			arena_copy_part(&d->arena, text + detail, length - detail),
		};
		text += length;
	}
}

static int read_cpus(struct counters_document *d, const struct xml_element *root, struct error *err)
{
	struct counters_cpu *cpus = arena_alloc(&d->arena, xml_count(root, "cpu"), sizeof(*cpus));
	if (!cpus)
		return error_no_memory(err);

	d->cpus = cpus;
	xml_for_each(e, root, "cpu") {
		uint64_t id = 0;
		uint64_t cluster = 0;
		int rc = xml_get_u64(e, "id", CAPTURED_LIMIT_CORES - 1, &id, err);
		if (rc == 0)
			rc = xml_get_u64(e, "cluster", UINT32_MAX, &cluster, err);
		if (rc < 0)
			return rc;
		if (cluster < d->cluster_count)
			cpus[d->cpu_count++] =
				(struct counters_cpu){ (unsigned)id, (unsigned)cluster };
	}
	return 0;
}

int counters_read(struct counters_document *d, const char *name, const void *bytes, size_t length,
		  struct error *err)
{
	*d = (struct counters_document){ 0 };
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &d->arena, "counters", name, bytes, length, err);
	if (rc < 0)
		return rc;

	d->probes_instructions = xml_get(root, PROBES_INSTRUCTIONS) != NULL;
	d->relays_commands = xml_get(root, RELAYS_COMMANDS) != NULL;
	d->names = read_names(d, root, "counter", &d->name_count);
	d->clusters = read_names(d, root, "cluster", &d->cluster_count);
	const struct xml_element *warnings = xml_find(root->children, "setup_warnings");
	if (warnings)
		read_warnings(d, warnings->text);
	rc = read_cpus(d, root, err);
	return rc == 0 && d->arena.failed ? error_no_memory(err) : rc;
}

static void add_note_line(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (*text == NOTE_END[0])
			buffer_add_text(out, BROKEN_BAR);
		else
			buffer_add_byte(out, *text == '\n' ? ' ' : (uint8_t)*text);
	}
}

static void write_warnings(const struct counters_document *d, struct xml_writer *w)
{
	struct buffer notes = { 0 };
	for (size_t i = 0; i < d->warning_count; i++) {
		add_note_line(&notes, d->warnings[i].heading);
		buffer_add_byte(&notes, '\n');
		add_note_line(&notes, d->warnings[i].detail);
		buffer_add_text(&notes, NOTE_END);
	}
	xml_open(w, "setup_warnings");
	xml_put_text(w, buffer_text(&notes));
	xml_close(w, "setup_warnings");
	w->out->failed |= notes.failed;
	buffer_free(&notes);

	xml_open(w, "other_warnings");
	xml_put_text(w, "");
	xml_close(w, "other_warnings");
}

static void write_topology(const struct counters_document *d, struct xml_writer *w)
{
	for (size_t i = 0; i < d->cluster_count; i++) {
		xml_open(w, "cluster");
		xml_putf(w, "id", "%zu", i);
		xml_put(w, "name", d->clusters[i]);
		xml_close(w, "cluster");
	}
	for (size_t i = 0; i < d->cpu_count; i++) {
		xml_open(w, "cpu");
		xml_putf(w, "id", "%u", d->cpus[i].id);
		xml_putf(w, "cluster", "%u", d->cpus[i].cluster);
		xml_close(w, "cpu");
	}
}

void counters_write(const struct counters_document *d, struct buffer *out)
{
	bool current = d->protocol != WIRE_PROTOCOL_PUBLISHED;
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "counters");
	if (current)
		xml_put_bool(&w, "supports-multiple-ebs", true);
	if (d->probes_instructions)
		xml_put_bool(&w, PROBES_INSTRUCTIONS, true);
	if (d->relays_commands)
		xml_put_bool(&w, RELAYS_COMMANDS, true);
	for (size_t i = 0; i < d->name_count; i++) {
		xml_open(&w, "counter");
		xml_put(&w, "name", d->names[i]);
		xml_close(&w, "counter");
	}
	if (current) {
		write_warnings(d, &w);
		write_topology(d, &w);
	}
	xml_close(&w, "counters");
}

void counters_free(struct counters_document *d)
{
	arena_free(&d->arena);
	*d = (struct counters_document){ 0 };
}

const char *counters_find(const struct counters_document *d, const char *name)
{
	for (size_t i = 0; i < d->name_count; i++)
		if (strcasecmp(d->names[i], name) == 0)
			return d->names[i];
	return NULL;
}
