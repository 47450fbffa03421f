/* probe_fields.h: what the probes on a user's function record, for the meter of calls. */
#pragma once

/* All the probes of a function share one tracepoint. One instruction may have several roles. */
enum probe_role {
	PROBE_ENTRY = 1,
	PROBE_RETURN = 2,
	PROBE_SHARED_RETURN = 4, /* in code that it jumps to, and that has other callers */
	PROBE_LOOP = 8,		 /* a jump to the entry that is no new call */
	PROBE_TAIL_CALL = 16,	 /* one to either kind of entry, whose call will return for both */
	PROBE_NOT_TAKEN = 32,	 /* follows one of those two that has a condition */
	PROBE_SHARED_ENTRY = 64, /* of a function that it jumps to */
};

/*
 * A second tracepoint watches the entries that are left out, since calls that are counted pass them
 * too. In each thread, its two roles balance for as long as the count is right.
 */
enum watch_role {
	WATCH_ENTRY = 1,
	WATCH_PASS = 2, /* a call or jump between such an entry's code and code that is counted */
};

#define PROBE_ROLE_FIELD "role"
#define PROBE_CALLER_FIELD "caller" /* the return address; only with shared returns or loops */
#define PROBE_FLAGS_FIELD "flags"   /* x86's conditions; only with loops */

/* Only in Go: the goroutine, and the top of its stack, which moves when the stack grows. */
#define PROBE_GOROUTINE_FIELD "goroutine"
#define PROBE_STACK_TOP_FIELD "stack_top"
