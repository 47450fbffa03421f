/*
 * attrs.h: Perf attrs frames, which describe the data in Perf data and External frames. Write
 * attrs_begin(), then any number of messages. Conventions are in frame.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/frame.h"
#include "protocol/values.h"

struct attrs_key {
	uint64_t perf_id;
	uint32_t key;
};

void attrs_begin(struct buffer *out);

/* attr is a struct perf_event_attr; as many bytes are written as its `size` says. */
void attrs_write_attr(struct buffer *out, const void *attr, uint32_t key);
void attrs_write_keys(struct buffer *out, const struct attrs_key *keys, size_t count);

/* For ATTRS_FORMAT, ATTRS_KALLSYMS, ATTRS_HEADER_PAGE and ATTRS_HEADER_EVENT. */
void attrs_write_text(struct buffer *out, enum wire_attrs_message kind, const char *text);
void attrs_write_maps(struct buffer *out, int32_t pid, int32_t tid, const char *maps);
void attrs_write_comm(struct buffer *out, int32_t pid, int32_t tid, const char *executable,
		      const char *name);
void attrs_write_cpu(struct buffer *out, uint64_t time_ns, uint32_t cpu, bool online);

/* Takes the core, key and value of each; all get time_ns. */
void attrs_write_counters(struct buffer *out, uint64_t time_ns, const struct value *values,
			  size_t count);

struct attrs_metric {
	uint32_t key;
	uint32_t event;
	uint32_t event_key;
	uint32_t role;
};

/* module is NULL for the kernel itself. */
void attrs_write_build_id(struct buffer *out, const char *module, const void *id, size_t length);

/* Members that a kind does not use are zero. */
struct attrs_message {
	enum wire_attrs_message kind;
	const char *text;	    /* format, maps, kallsyms, the two headers; Comm: the name */
	const char *executable;	    /* Comm */
	int32_t pid;		    /* Maps, Comm */
	int32_t tid;		    /* Maps, Comm */
	uint64_t time_ns;	    /* CPU online, CPU offline, Counters */
	uint32_t cpu;		    /* CPU online, CPU offline */
	uint32_t key;		    /* Attr */
	const uint8_t *bytes;	    /* Attr (not aligned; 64 bytes or more), a build id, Old keys */
	size_t length;		    /* of bytes */
	struct frame_text module;   /* Module build id */
	struct attrs_metric metric; /* Metric key */
	struct cursor list;	    /* Keys and Counters, already checked: see below */
};

/* Reads the header. Call it once before attrs_read(). */
void attrs_open(struct cursor *c);
int attrs_read(struct cursor *c, struct attrs_message *out);

/* These step through the list of a Keys or Counters message, and are false after the last. */
bool attrs_next_key(struct attrs_message *message, struct attrs_key *out);
bool attrs_next_counter(struct attrs_message *message, struct value *out);
