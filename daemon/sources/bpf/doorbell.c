#include "daemon/sources/bpf/doorbell.h"

#include <sys/mman.h>
#include <unistd.h>

uint32_t doorbell_bytes(void)
{
	return (uint32_t)sysconf(_SC_PAGESIZE);
}

static uint64_t *map_page(int map_fd, unsigned page, int protection)
{
	void *memory = mmap(NULL, doorbell_bytes(), protection, MAP_SHARED, map_fd,
			    (off_t)page * doorbell_bytes());
	return memory == MAP_FAILED ? NULL : memory;
}

int doorbell_open(struct doorbell *bell, int map_fd, struct error *err)
{
	bell->read_position = map_page(map_fd, 0, PROT_READ | PROT_WRITE);
	bell->write_position = bell->read_position ? map_page(map_fd, 1, PROT_READ) : NULL;
	if (bell->write_position)
		return 0;

	int rc = error_errno(err, errno, "cannot map a BPF ring buffer");
	doorbell_close(bell);
	return rc;
}

void doorbell_answer(const struct doorbell *bell)
{
	__atomic_store_n(bell->read_position,
			 __atomic_load_n(bell->write_position, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);
}

void doorbell_close(struct doorbell *bell)
{
	if (bell->read_position)
		munmap(bell->read_position, doorbell_bytes());
	if (bell->write_position)
		munmap(bell->write_position, doorbell_bytes());
	*bell = (struct doorbell){ 0 };
}
