#include "daemon/bpf/program.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/bpf/assemble.h"
#include "support/file.h"
#include "support/text.h"

#define NAME "gavial_sums"

/* The kernel lets a program read a task's members only under a licence that it knows. */
#define LICENCE "Dual MIT/GPL"

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel wants every unused byte zero, and a union's initializer does not promise that. */
static void clear(union bpf_attr *attr)
{
	memset(attr, 0, sizeof(*attr));
}

/* Returns the map's descriptor. */
static int make_tallies(struct program *p, unsigned cpu_count, struct error *err)
{
	union bpf_attr attr;
	clear(&attr);
	attr.map_type = BPF_MAP_TYPE_ARRAY;
	attr.map_flags = BPF_F_MMAPABLE;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = (uint32_t)tally_bytes(&p->shape);
	attr.max_entries = cpu_count;
	text_format(attr.map_name, sizeof(attr.map_name), NAME);
	int fd = bpf(BPF_MAP_CREATE, &attr);
	if (fd < 0)
		return error_errno(err, errno, "cannot create a BPF map");

	p->mapped_bytes = cpu_count * tally_bytes(&p->shape);
	void *mapped = mmap(NULL, p->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapped == MAP_FAILED) {
		int rc = error_errno(err, errno, "cannot map a BPF map");
		close(fd);
		return rc;
	}
	p->tallies = mapped;
	return fd;
}

/* All zero if the kernel will not say. */
static struct bpf_prog_info describe(const struct program *p)
{
	struct bpf_prog_info info = { 0 };
	union bpf_attr attr;
	clear(&attr);
	attr.info.bpf_fd = (uint32_t)p->fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	bpf(BPF_OBJ_GET_INFO_BY_FD, &attr);
	return info;
}

static int load(struct program *p, const struct recipe *recipe, int map_fd, struct error *err)
{
	struct code code;
	assemble(&code, recipe, &p->shape, map_fd);

	union bpf_attr attr;
	clear(&attr);
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code.instructions;
	attr.insn_cnt = (uint32_t)code.length;
	attr.license = (uintptr_t)LICENCE;
	text_format(attr.prog_name, sizeof(attr.prog_name), NAME);
	p->fd = bpf(BPF_PROG_LOAD, &attr);
	if (p->fd < 0)
		return error_errno(err, errno, "cannot load a BPF program");

	/*
	 * Interpreted, it would gain little. This also rules out 32-bit kernels, which would write
	 * a tally's words in halves: their compilers have no 64-bit exchange.
	 */
	if (!describe(p).jited_prog_len)
		return error_set(err, ENOTSUP, "this kernel does not compile the BPF program");
	return 0;
}

static int link_to(struct program *p, const char *event, struct error *err)
{
	union bpf_attr attr;
	clear(&attr);
	attr.raw_tracepoint.name = (uintptr_t)event;
	attr.raw_tracepoint.prog_fd = (uint32_t)p->fd;
	p->link_fd = bpf(BPF_RAW_TRACEPOINT_OPEN, &attr);
	return p->link_fd < 0 ? error_errno(err, errno, "cannot attach a BPF program") : 0;
}

int program_attach(struct program *p, const struct recipe *recipe, const struct tally_shape *shape,
		   unsigned cpu_count, struct error *err)
{
	*p = (struct program){ .shape = *shape, .fd = -1, .link_fd = -1 };
	int map_fd = make_tallies(p, cpu_count, err);
	if (map_fd < 0)
		return map_fd;

	int rc = load(p, recipe, map_fd, err);
	close(map_fd);
	if (rc == 0)
		rc = link_to(p, recipe->event->format->event, err);
	if (rc < 0)
		program_detach(p);
	return rc;
}

void program_detach(struct program *p)
{
	file_close(&p->link_fd);
	file_close(&p->fd);
	munmap(p->tallies, p->mapped_bytes);
}

uint64_t program_skipped(const struct program *p)
{
	return describe(p).recursion_misses;
}
