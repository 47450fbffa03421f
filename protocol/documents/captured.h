/* captured.h: captured XML, which describes a capture and maps its keys to counters. */
#pragma once

#include "protocol/documents/document.h"
#include "support/xml/xml.h"

struct captured_counter {
	int32_t key;
	const char *type; /* the counter's name */
	bool has_event;
	uint64_t event;
	uint64_t count;
};

struct captured {
	unsigned protocol;
	bool is_published; /* in the form of protocol 23, whatever its number */
	bool call_stacks;
	uint64_t created_s;	  /* since the epoch; 0 but in a local capture */
	const char *build_id;	  /* "" if not known */
	const char *process_name; /* the awaited process, or NULL */
	const char *target_name;  /* "" if not known */
	unsigned sample_rate_hz;
	unsigned cores;
	uint32_t cpuid;
	bool supports_live;
	bool local_capture;
	bool off_cpu;
	const struct captured_counter *counters; /* without the constants of Arm's daemon */
	size_t counter_count;
	const struct xml_element *templates; /* writing: the parent of any `template` elements */
	struct arena arena;
};

#define CAPTURED_LIMIT_CORES 65536

int captured_read(struct captured *c, const char *name, const void *bytes, size_t length,
		  struct error *err);
void captured_write(const struct captured *c, struct buffer *out);
void captured_free(struct captured *c);
