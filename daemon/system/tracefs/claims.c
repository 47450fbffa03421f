#include "daemon/system/tracefs/claims.h"

#include <fcntl.h>
#include <unistd.h>

#include "daemon/system/tracefs/owner.h"

/* Each kind has a region of the file, above owner.h's bytes, and each pid a part of that. */
#define REGION_BYTES ((off_t)1 << 56)
#define PART_BYTES ((off_t)1 << 32)

int claims_open(const char *dir)
{
	return dir ? owner_open_lock_file(dir) : -1;
}

static off_t region_of(enum claim_kind kind)
{
	return ((off_t)kind + 1) * REGION_BYTES;
}

void claims_stake(int fd, enum claim_kind kind, uint64_t amount)
{
	struct flock lock = { .l_type = F_RDLCK,
			      .l_start = region_of(kind) + getpid() * PART_BYTES,
			      .l_len = amount < PART_BYTES ? (off_t)amount : PART_BYTES };
	if (fd >= 0 && amount)
		(void)fcntl(fd, F_OFD_SETLK, &lock);
}

/* The kernel names any one lock in a range, so the next search is narrowed to what lies before it.
 */
static struct flock find_first(int fd, off_t from, off_t to)
{
	struct flock first = { .l_start = to };
	while (from < first.l_start) {
		struct flock lock = { .l_type = F_WRLCK,
				      .l_start = from,
				      .l_len = first.l_start - from };
		if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
			break;
		first = lock;
	}
	return first;
}

uint64_t claims_of_others(int fd, enum claim_kind kind)
{
	uint64_t sum = 0;
	off_t end = region_of(kind) + REGION_BYTES;
	for (off_t from = region_of(kind); fd >= 0 && from < end;) {
		struct flock lock = find_first(fd, from, end);
		if (!lock.l_len)
			break;
		sum += (uint64_t)lock.l_len;
		from = lock.l_start + lock.l_len;
	}
	return sum;
}
