/*
 * faults.c: a library for LD_PRELOAD that makes one call fail. tests/system/test_faults.py uses it.
 *
 * FAULT_PROGRAM names the program to act in, and FAULT_LOG a file for what happened. With
 * FAULT_AT="SITE N", the Nth call from that site fails. Without, every call is logged.
 *
 * A site is a return address and a depth of the stack. Unlike a count of all calls, it is the same
 * in each run however the threads interleave; unlike a backtrace, it costs nothing.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FRAMES 64
#define OWN_FRAMES 3
#define LIBRARY_FRAMES 2
#define TELLING_FRAMES 7
#define PAGE_OFFSET_BITS 12 /* the part of an address that is not randomised */
#define PAGE_OFFSET(address) ((uintptr_t)(address) & ((1U << PAGE_OFFSET_BITS) - 1))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

static const char *log_path; /* NULL in any other program */
static unsigned long wanted_site, wanted_turn;
static atomic_ulong turn;
static THREAD_LOCAL uintptr_t stack_base;
static THREAD_LOCAL bool is_logging;

/* The file is opened each time, so that the program has no descriptor that it does not know of. */
static void log_line(const char *line, void *const *frames, int frame_count)
{
	int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
	if (write(fd, line, strlen(line)) > 0)
		backtrace_symbols_fd(frames, frame_count, fd);
	close(fd);
}

static void log_process(void)
{
	char line[32];
	is_logging = true;
	snprintf(line, sizeof(line), "process %d\n", getpid());
	log_line(line, NULL, 0);
	is_logging = false;
}

static bool is_in_program(const void *address)
{
	const struct link_map *program = _r_debug.r_map;
	return (uintptr_t)address >= program->l_addr && address < (void *)program->l_ld;
}

/* Of a library's frames only the innermost count, or its recursion would make each call new. */
__attribute__((noinline)) static void log_call(const char *kind, unsigned long site)
{
	int saved_errno = errno;
	is_logging = true;
	void *frames[MAX_FRAMES];
	int count = backtrace(frames, MAX_FRAMES);
	unsigned long stack = 0;
	for (int i = OWN_FRAMES, taken = 0; i < count && taken < TELLING_FRAMES; i++) {
		if (taken < LIBRARY_FRAMES || is_in_program(frames[i])) {
			stack = stack * 1000003 + PAGE_OFFSET(frames[i]);
			taken++;
		}
	}

	char line[96];
	snprintf(line, sizeof(line), "%s %s %lx %lx %d\n", wanted_turn ? "failed" : "call", kind,
		 site, stack, getpid());
	log_line(line, frames, wanted_turn ? count : 0);
	is_logging = false;
	errno = saved_errno;
}

__attribute__((constructor)) static void start(void)
{
	const char *program = getenv("FAULT_PROGRAM"), *at = getenv("FAULT_AT");
	const char *path = getenv("FAULT_LOG");
	if (!program || !path || strcmp(program, program_invocation_short_name) != 0)
		return;
	if (at) {
		char *rest;
		wanted_site = strtoul(at, &rest, 16);
		wanted_turn = strtoul(rest, NULL, 10);
	}
	/* The first backtrace loads a library, which is not safe within malloc(). */
	backtrace((void *[1]){ 0 }, 1);
	stack_base = (uintptr_t)__builtin_frame_address(0);
	pthread_atfork(NULL, NULL, log_process);
	log_path = path;
	log_process();
}

__attribute__((noinline)) static bool fails(const char *kind, int code, const void *caller)
{
	if (!log_path || is_logging)
		return false;
	uintptr_t base = stack_base ? stack_base : (uintptr_t)pthread_self();
	uintptr_t depth = (base - (uintptr_t)__builtin_frame_address(0)) & 0xfffff;
	unsigned long site = depth << PAGE_OFFSET_BITS | PAGE_OFFSET(caller);
	if (wanted_turn && (site != wanted_site || ++turn != wanted_turn))
		return false;
	log_call(kind, site);
	if (wanted_turn)
		errno = code;
	return wanted_turn;
}

#define FAILS(kind, code) fails(kind, code, __builtin_return_address(0))
#define ALLOCATION FAILS("allocation", ENOMEM)
#define OPEN FAILS("open", ENFILE)
#define READ FAILS("read", EIO)
#define WRITE FAILS("write", ENOSPC)

#define REAL(name)                                                                  \
	({                                                                          \
		static __typeof__(name) *real;                                      \
		real ? real : (real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)); \
	})

#define WRAP(type, name, parameters, arguments, condition, failure)    \
	type name parameters                                           \
	{                                                              \
		return (condition) ? (failure) : REAL(name) arguments; \
	}

/* The last argument is read even where none was passed, which is harmless on Linux. */
#define WRAP_OPEN(name, parameters, arguments)           \
	int name parameters                              \
	{                                                \
		va_list rest;                            \
		va_start(rest, flags);                   \
		mode_t mode = va_arg(rest, mode_t);      \
		va_end(rest);                            \
		return OPEN ? -1 : REAL(name) arguments; \
	}

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), ALLOCATION, NULL)
WRAP(void *, calloc, (size_t n, size_t size), (n, size), ALLOCATION, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), size && ALLOCATION, NULL)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), ALLOCATION, NULL)
WRAP(void *, mmap64, (void *at, size_t size, int rights, int flags, int fd, off64_t offset),
     (at, size, rights, flags, fd, offset), ALLOCATION, MAP_FAILED)
WRAP(int, pthread_create, (pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *arg),
     (id, how, run, arg), ALLOCATION, EAGAIN)

WRAP_OPEN(open, (const char *path, int flags, ...), (path, flags, mode))
WRAP_OPEN(open64, (const char *path, int flags, ...), (path, flags, mode))
WRAP_OPEN(openat64, (int dir, const char *path, int flags, ...), (dir, path, flags, mode))
WRAP(FILE *, fopen64, (const char *path, const char *mode), (path, mode), OPEN, NULL)
WRAP(DIR *, opendir, (const char *path), (path), OPEN, NULL)
WRAP(int, socket, (int domain, int type, int protocol), (domain, type, protocol), OPEN, -1)
WRAP(int, socketpair, (int domain, int type, int protocol, int fds[2]),
     (domain, type, protocol, fds), OPEN, -1)
WRAP(int, pipe2, (int fds[2], int flags), (fds, flags), OPEN, -1)
WRAP(int, eventfd, (unsigned value, int flags), (value, flags), OPEN, -1)

WRAP(ssize_t, read, (int fd, void *to, size_t size), (fd, to, size), READ, -1)
WRAP(ssize_t, pread64, (int fd, void *to, size_t size, off64_t at), (fd, to, size, at), READ, -1)
WRAP(ssize_t, recv, (int fd, void *to, size_t size, int flags), (fd, to, size, flags), READ, -1)
WRAP(ssize_t, splice, (int in, off64_t *in_at, int out, off64_t *out_at, size_t size, unsigned flags),
     (in, in_at, out, out_at, size, flags), READ, -1)

WRAP(ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size), WRITE, -1)
WRAP(ssize_t, send, (int fd, const void *from, size_t size, int flags), (fd, from, size, flags),
     WRITE, -1)

long syscall(long number, ...)
/* clang-format on */
{
	long a[6];
	va_list rest;
	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(rest, long);
	va_end(rest);
	bool opens = number == SYS_perf_event_open || number == SYS_bpf || number == SYS_pidfd_open;
	return opens && OPEN ? -1 : REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* A sanitizer's runtime calls this for each new thread, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attr)
{
	bool was_logging = is_logging;
	is_logging = true;
	int rc = REAL(pthread_getattr_np)(thread, attr);
	is_logging = was_logging;
	return rc;
}
