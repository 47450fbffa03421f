/*
 * error.h: the one error convention. A function that can fail returns 0 or a negative errno, and
 * fills in a message that names the object, the cause and, where known, the cure. The caller that
 * can decide what to do logs it, once.
 */
#pragma once

#include <errno.h>
#include <unistd.h>

/* glibc has this and musl does not. It repeats a call that a signal interrupted. */
#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                   \
	({                                                         \
		long retried;                                      \
		while ((retried = (call)) == -1 && errno == EINTR) \
			;                                          \
		retried;                                           \
	})
#endif

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

struct error {
	char text[1024];
};

void error_format(struct error *err, int append_errno, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "<prefix>: " before the message that err already holds. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds to the end of the message that err already holds. */
void error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Always below 0, in a form that compilers and analysers can see. */
static inline int error_result(int code)
{
	return code > 0 ? -code : -1;
}

/* Sets the message and yields -code. err may be NULL. errno is left as it was. */
#define error_set(err, code, ...) (error_format((err), 0, __VA_ARGS__), error_result(code))

/* The same, with ": <strerror(code)>" added. code is evaluated twice. */
#define error_errno(err, code, ...) (error_format((err), (code), __VA_ARGS__), error_result(code))

#define error_no_memory(err) error_set((err), ENOMEM, "out of memory")
