#include "daemon/sources/bpf/call_numbers.h"

#include "daemon/system/names/tables.h"
#include "support/array.h"
#include "support/text.h"

/* The programs know the registers of these two. A 32-bit build has the numbers of another table. */
#if defined(__LP64__) && (defined(__x86_64__) || defined(__AARCH64EL__))
#define KNOWS_CALLS true
#else
#define KNOWS_CALLS false
#endif

/* An event is named after the kernel's function, which for these is not the name of the call. */
static const struct renamed_call {
	const char *function;
	const char *call;
} renamed[] = {
	{ "arm64_personality", "personality" },
	{ "fadvise64_64", "fadvise64" },
	{ "newfstat", "fstat" },
	{ "newlstat", "lstat" },
	{ "newstat", "stat" },
	{ "newuname", "uname" },
	{ "sendfile64", "sendfile" },
	{ "umount", "umount2" },
};

int call_number_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (text_equal(name, renamed[i].function))
			name = renamed[i].call;
	for (const struct named_number *call = system_call_names; KNOWS_CALLS && call->name; call++)
		if (text_equal(name, call->name))
			return (int)call->number;
	return -1;
}
