/* pmu_syntax.h: the text of a `pmu` attribute, which names an event as perf's -e does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

#define PMU_COUNTER_PREFIX "pmu_"
#define PMU_NAME_BYTES 96
#define PMU_MAX_TERMS 32

/* An event that the kernel knows on every PMU that can count it, or counts itself. */
struct pmu_generic {
	const char *name;
	const char *short_name; /* or NULL */
	uint32_t type;
	uint64_t config;
	const char *description;
};

/* Ends with an entry whose name is NULL. The events of caches are not in it. */
extern const struct pmu_generic pmu_generics[];

enum pmu_term_form {
	PMU_TERM_BARE, /* an event's name, or a field that is to be 1 */
	PMU_TERM_NUMBER,
	PMU_TERM_OPEN, /* NAME=?: sysfs leaves the value to the user */
};

struct pmu_term {
	char name[PMU_NAME_BYTES];
	enum pmu_term_form form;
	uint64_t value;
};

struct pmu_terms {
	struct pmu_term items[PMU_MAX_TERMS];
	size_t count;
};

struct pmu_spec {
	char device[PMU_NAME_BYTES]; /* empty for a generic or raw event */
	struct pmu_terms terms;	     /* with a device */
	uint32_t type;		     /* these two without one */
	uint64_t config;
	bool user; /* the modifiers u and k */
	bool kernel;
};

/* Reads DEVICE/TERMS/MODIFIERS or NAME:MODIFIERS. No name in the result can be a path. */
int pmu_spec_parse(struct pmu_spec *spec, const char *text, struct error *err);

/* Reads a comma list of terms, such as a file in a PMU's `events` folder holds. */
int pmu_terms_parse(struct pmu_terms *terms, const char *text, size_t length, struct error *err);

/* Whether the text is meant as a PMU's event, be it well formed or not, and not as a tracepoint. */
bool pmu_spec_is_meant(const char *text);
