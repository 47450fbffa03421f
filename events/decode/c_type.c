#include "events/decode/c_type.h"

#include <string.h>

#include "support/array.h"

#define LONG_SIZE 0
#define MAX_WORD_BYTES 32

static const struct {
	struct c_type type;
	const char *names; /* each between spaces */
} typedefs[] = {
	{ { 1, true }, " s8 int8_t " },
	{ { 1, false }, " u8 uint8_t bool _Bool " },
	{ { 2, true }, " s16 int16_t " },
	{ { 2, false }, " u16 uint16_t le16 be16 umode_t old_uid_t old_gid_t " },
	{ { 4, true },
	  " s32 int32_t pid_t clockid_t timer_t mqd_t key_t key_serial_t rwf_t old_time32_t " },
	{ { 4, false },
	  " u32 uint32_t uint le32 be32 uid_t gid_t qid_t dev_t gfp_t fmode_t blk_opf_t " },
	{ { 8, true }, " s64 int64_t loff_t ktime_t time64_t " },
	{ { 8, false }, " u64 uint64_t le64 be64 sector_t " },
	{ { LONG_SIZE, true }, " off_t ssize_t time_t ptrdiff_t " },
	{ { LONG_SIZE, false }, " size_t ulong uintptr_t aio_context_t old_sigset_t pgoff_t " },
};

static bool is_among(const char *word, size_t length, const char *names)
{
	char spaced[MAX_WORD_BYTES + 3] = " ";
	if (length > MAX_WORD_BYTES)
		return false;
	*(char *)mempcpy(spaced + 1, word, length) = ' ';
	return strstr(names, spaced);
}

static bool find_typedef(const char *word, size_t length, struct c_type *out)
{
	size_t underscores = length > 2 && word[0] == '_' && word[1] == '_' ? 2 : 0;
	for (size_t i = 0; i < ARRAY_SIZE(typedefs); i++) {
		if (is_among(word + underscores, length - underscores, typedefs[i].names)) {
			*out = typedefs[i].type;
			return true;
		}
	}
	return false;
}

bool c_type_find(const char *name, size_t length, unsigned long_bytes, struct c_type *out)
{
	struct c_type type = { 4, true };
	bool is_known = false;
	bool is_pointer = memchr(name, '*', length);

	for (const char *word = name, *end = name + length; word < end && !is_pointer;) {
		const char *space = memchr(word, ' ', (size_t)(end - word));
		size_t letters = (size_t)((space ? space : end) - word);
		bool is_qualifier = !letters || is_among(word, letters, " const volatile ");
		is_known |= !is_qualifier;
		if (is_among(word, letters, " enum "))
			break;
		if (is_among(word, letters, " unsigned "))
			type.is_signed = false;
		else if (is_among(word, letters, " char "))
			type.size = 1;
		else if (is_among(word, letters, " short "))
			type.size = 2;
		else if (is_among(word, letters, " long "))
			type.size = type.size == LONG_SIZE ? 8 : LONG_SIZE;
		else if (!is_qualifier && !is_among(word, letters, " int signed ") &&
			 !find_typedef(word, letters, &type))
			return false;
		word = space ? space + 1 : end;
	}
	*out = is_pointer ? (struct c_type){ LONG_SIZE, false } : type;
	if (out->size == LONG_SIZE)
		out->size = long_bytes;
	return is_known || is_pointer;
}
