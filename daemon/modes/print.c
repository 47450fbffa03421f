/* print.c: --print and --check. */
#include "daemon/cli/help.h"
#include "daemon/cli/modes.h"
#include "daemon/survey.h"

#define XML_KINDS (1U << PRINT_EVENTS_XML | 1U << PRINT_COUNTERS_XML | 1U << PRINT_DEFAULTS_XML)

static int print_one(struct inventory *inv, enum print_kind kind, struct buffer *out,
		     struct error *err)
{
	switch (kind) {
	case PRINT_EVENTS_XML:
		return inventory_events_xml(inv, CLIENT_PLAIN, out, err);
	case PRINT_COUNTERS_XML:
		return inventory_counters_xml(inv, CLIENT_PLAIN, out, err);
	case PRINT_DEFAULTS_XML:
		return inventory_defaults_xml(inv, out, err);
	case PRINT_COUNTERS:
	case PRINT_DETAILED_COUNTERS:
		return inventory_print_counters(inv, kind == PRINT_DETAILED_COUNTERS, out, err);
	default:
		buffer_add_text(
			out,
			"No workflows are available: Arm's metric groups are not supported.\n");
		return 0;
	}
}

int print_documents(const struct daemon *d, struct buffer *out, struct error *err)
{
	unsigned kinds = d->options->print;
	struct survey survey;
	int rc = survey_open(&survey, d, options_system_wide(d->options), SURVEY_STRICT, err);
	if (rc == 0)
		inventory_log_warnings(survey.inventory);
	if (!(kinds & XML_KINDS))
		help_write_banner(out);
	for (unsigned kind = 0; rc == 0 && kind < PRINT_KIND_COUNT; kind++)
		if (kinds & 1U << kind)
			rc = print_one(survey.inventory, (enum print_kind)kind, out, err);
	survey_close(&survey);
	return rc;
}

int print_verdicts(const struct daemon *d, struct buffer *out, size_t *faults, struct error *err)
{
	struct survey survey;
	int rc = survey_open(&survey, d, options_system_wide(d->options), SURVEY_STRICT, err);
	if (rc == 0)
		rc = inventory_check(survey.inventory, out, faults, err);
	survey_close(&survey);
	return rc;
}
