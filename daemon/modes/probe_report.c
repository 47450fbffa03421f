/* probe_report.c: --probe-report, the start-up checks as a JSON file. */
#include <string.h>

#include "daemon/modes/common/kernel_inventory.h"
#include "daemon/modes/modes.h"
#include "daemon/sources/perf/access.h"
#include "daemon/system/machine/cores.h"
#include "protocol/documents/counters.h"
#include "support/file.h"
#include "support/text.h"

#define REPORT_FILE "probe_report.json"
#define CLUSTER_WITHOUT_IDS 65535

/* Members of the array that `out` ends in need a comma, but for the first. */
static void begin_item(struct buffer *out)
{
	if (out->length && out->data[out->length - 1] != '[')
		buffer_add_byte(out, ',');
}

static void advise(struct buffer *out, const char *severity, const char *message)
{
	struct buffer printable = { 0 };
	text_add_printable(&printable, message, strlen(message));

	begin_item(out);
	buffer_printf(out, "\n    {\"severity\": \"%s\", \"message\": \"", severity);
	for (const char *c = buffer_text(&printable); *c; c++)
		buffer_printf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	buffer_add_text(out, "\"}");
	buffer_free(&printable);
}

static void advise_on_perf(struct buffer *out, const struct daemon *d)
{
	enum perf_access needed =
		options_system_wide(d->options) ? PERF_ACCESS_MACHINE : PERF_ACCESS_USER;
	struct error why;

	if (perf_access_probe(&d->machine) >= needed)
		return;
	(void)perf_access_explain(&d->machine, needed, &why);
	advise(out, "error", why.text);
}

/* The notes that a host would be shown. */
static int advise_on_counters(struct buffer *out, struct inventory *inv, struct error *err)
{
	struct buffer xml = { 0 };
	struct counters_document counters = { 0 };
	int rc = inventory_counters_xml(inv, CLIENT_EXTENDED, &xml, err);
	if (rc == 0)
		rc = counters_read(&counters, "counters XML", xml.data, xml.length, err);
	for (size_t i = 0; rc == 0 && i < counters.warning_count; i++) {
		const struct setup_warning *w = &counters.warnings[i];
		char text[sizeof(err->text)];
		text_format(text, sizeof(text), "%s%s%s", w->heading, w->detail[0] ? ": " : "",
			    w->detail);
		advise(out, "warning", text);
	}
	counters_free(&counters);
	buffer_free(&xml);
	return rc;
}

static void write_advice(struct buffer *out, const struct daemon *d)
{
	struct kernel_inventory kernel;
	struct error err;
	const struct selection *selection;

	advise_on_perf(out, d);
	int rc = kernel_inventory_open(&kernel, d, options_system_wide(d->options),
				       KERNEL_INVENTORY_STRICT, &err);
	if (rc == 0 && !tracing_can_use_ftrace(kernel.tracing, &err))
		advise(out, "warning", err.text);
	if (rc == 0)
		rc = advise_on_counters(out, kernel.inventory, &err);
	if (rc == 0)
		rc = kernel_inventory_select(&kernel, d, false, &selection, &err);
	if (rc < 0)
		advise(out, "error", err.text);
	kernel_inventory_close(&kernel);
}

static void write_cluster(struct buffer *out, const struct machine *m, unsigned cluster)
{
	unsigned id = m->clusters[cluster].core_name[0] ? cluster : CLUSTER_WITHOUT_IDS;
	begin_item(out);
	buffer_printf(out, "\n    {\"id\": %u, \"name\": \"Cluster %u\", \"cores\": [", id, id);
	for (unsigned cpu = 0; cpu < m->cpu_count; cpu++) {
		uint32_t midr = m->cpus[cpu].midr;
		if (!midr || m->cpus[cpu].cluster != cluster)
			continue;
		begin_item(out);
		buffer_printf(out,
			      "\n      {\"id\": %u, \"name\": \"%s\", \"cpu_id\": \"0x%x\", "
			      "\"midr\": \"0x%x\"}",
			      cpu, cores_describe(midr).core_name, cores_cpuid(midr), midr);
	}
	buffer_add_text(out, "]}");
}

static void write_report(struct buffer *out, const struct daemon *d)
{
	const struct machine *m = &d->machine;
	buffer_printf(out,
		      "{\n"
		      "  \"os_type\": \"linux\",\n"
		      "  \"kernel_version\": \"%u.%u.%u\",\n"
		      "  \"supports_strobing\": \"no\",\n"
		      "  \"supports_event_inherit\": \"%s\",\n"
		      "  \"advice\": [",
		      m->kernel[0], m->kernel[1], m->kernel[2],
		      m->perf_paranoid == INT_MAX ? "no" : "yes");
	write_advice(out, d);
	buffer_add_text(out, "],\n  \"cpu_topology\": {\"clusters\": [");
	for (unsigned cluster = 0; cluster < m->cluster_count; cluster++)
		write_cluster(out, m, cluster);
	buffer_add_text(out, "]}\n}\n");
}

int probe_report_write(const struct daemon *d, struct error *err)
{
	char path[PATH_MAX];
	struct buffer report = { 0 };
	write_report(&report, d);

	int rc =
		report.failed ? error_no_memory(err) : daemon_state_file(d, REPORT_FILE, path, err);
	if (rc == 0)
		rc = file_replace(path, report.data, report.length, err);
	if (rc == 0)
		log_info(&d->log, "Wrote %s", path);
	buffer_free(&report);
	return rc;
}
