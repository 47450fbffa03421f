#include "daemon/system/process/syscall_filter.h"

#ifdef GAVIAL_SECCOMP

#include <asm/unistd.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "support/array.h"

/* All are little-endian, so an argument's low half comes first. */
#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE AUDIT_ARCH_ARM
#endif

#ifdef __arm__
#define NR_MMAP __NR_mmap2
#define NR_FCNTL __NR_fcntl64
#else
#define NR_MMAP __NR_mmap
#define NR_FCNTL __NR_fcntl
#endif

/* Allows a call to whoever has the grant, if the masked bits of one argument have this value. */
struct call_rule {
	uint32_t call;
	unsigned grant;
	uint32_t argument;
	uint32_t mask;
	uint32_t value;
};

/* clang-format off */
#define ALWAYS(name) { __NR_##name, 0, 0, 0, 0 }
#define GRANTED(grant, name) { __NR_##name, SANDBOX_##grant, 0, 0, 0 }
#define WITH(call, argument, value) { call, 0, argument, UINT32_MAX, value }
#define WITHOUT(call, argument, bits) { call, 0, argument, bits, 0 }

static const struct call_rule rules[] = {
	ALWAYS(splice), ALWAYS(ppoll), ALWAYS(read), ALWAYS(write), ALWAYS(readv), ALWAYS(writev),
	ALWAYS(recvmsg), ALWAYS(sendmsg), ALWAYS(recvfrom), ALWAYS(sendto), ALWAYS(shutdown),
	ALWAYS(close), ALWAYS(getsockopt), ALWAYS(getsockname), ALWAYS(getpeername),
	WITH(__NR_setsockopt, 1, SOL_SOCKET), WITH(__NR_setsockopt, 1, IPPROTO_TCP),
	WITH(NR_FCNTL, 1, F_GETFL), WITH(NR_FCNTL, 1, F_SETFL),
	WITH(NR_FCNTL, 1, F_GETFD), WITH(NR_FCNTL, 1, F_SETFD),
	WITH(__NR_ioctl, 1, FIONREAD), WITH(__NR_ioctl, 1, TIOCOUTQ),

	WITHOUT(NR_MMAP, 2, PROT_EXEC), WITHOUT(__NR_mprotect, 2, PROT_EXEC),
	ALWAYS(munmap), ALWAYS(mremap), ALWAYS(madvise), ALWAYS(brk),

	ALWAYS(clock_gettime), ALWAYS(gettimeofday), ALWAYS(clock_nanosleep), ALWAYS(nanosleep),
	ALWAYS(futex), ALWAYS(sched_yield), ALWAYS(getpid), ALWAYS(gettid), ALWAYS(getrandom),
	ALWAYS(rt_sigprocmask), ALWAYS(rt_sigaction), ALWAYS(rt_sigreturn), ALWAYS(sigaltstack),
	ALWAYS(restart_syscall), ALWAYS(exit), ALWAYS(exit_group),

	GRANTED(ACCEPT, accept4), GRANTED(ACCEPT, epoll_create1), GRANTED(ACCEPT, epoll_ctl),
	GRANTED(ACCEPT, epoll_pwait), GRANTED(ACCEPT, uname),

	{ __NR_openat, SANDBOX_READ_FILES, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
	{ NR_MMAP, SANDBOX_READ_FILES, 0, 0, 0 },
	GRANTED(READ_FILES, fstat), GRANTED(READ_FILES, statx), GRANTED(READ_FILES, pread64),
	GRANTED(READ_FILES, lseek), GRANTED(READ_FILES, getdents64),

#ifndef __aarch64__
	ALWAYS(poll), GRANTED(ACCEPT, epoll_wait),
	{ __NR_open, SANDBOX_READ_FILES, 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
#endif
#ifdef __arm__
	ALWAYS(recv), ALWAYS(send), ALWAYS(sigreturn), ALWAYS(ppoll_time64), ALWAYS(futex_time64),
	ALWAYS(clock_gettime64), ALWAYS(clock_nanosleep_time64),
	GRANTED(READ_FILES, fstat64), GRANTED(READ_FILES, fstatat64), GRANTED(READ_FILES, _llseek),
#else
	GRANTED(READ_FILES, newfstatat),
#endif
};
/* clang-format on */

#define LOAD(offset) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset)))
#define KEEP_BITS(mask) ((struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask))
#define SKIP(value, if_equal, if_not) \
	((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, if_not))
#define VERDICT(verdict) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict))

#define LONGEST_RULE 6

static struct sock_filter *add_rule(struct sock_filter *at, const struct call_rule *rule)
{
	*at++ = LOAD(offsetof(struct seccomp_data, nr));
	if (rule->mask) {
		*at++ = SKIP(rule->call, 0, 4);
		*at++ = LOAD(offsetof(struct seccomp_data, args) + rule->argument * sizeof(__u64));
		*at++ = KEEP_BITS(rule->mask);
	}
	*at++ = SKIP(rule->mask ? rule->value : rule->call, 0, 1);
	*at++ = VERDICT(SECCOMP_RET_ALLOW);
	return at;
}

int syscall_filter_install(unsigned grants, struct error *err)
{
	struct sock_filter code[(ARRAY_SIZE(rules) + 1) * LONGEST_RULE];
	struct sock_filter *at = code;

	/* Another architecture's calls have other numbers. */
	*at++ = LOAD(offsetof(struct seccomp_data, arch));
	*at++ = SKIP(ARCHITECTURE, 1, 0);
	*at++ = VERDICT(SECCOMP_RET_KILL_PROCESS);
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (!(rules[i].grant & ~grants))
			at = add_rule(at, &rules[i]);
	*at++ = VERDICT(SECCOMP_RET_ERRNO | ENOSYS);

	const struct sock_fprog program = { (unsigned short)(at - code), code };
	if (prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER, &program) == 0)
		return 0;
	/* EINVAL may also mean a bad program. Only a kernel that has filters reads the address. */
	int cause = errno;
	if (cause == EINVAL &&
	    prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER, NULL) < 0 && errno == EINVAL)
		return error_set(err, ENOTSUP, "the kernel lacks CONFIG_SECCOMP_FILTER");
	return error_errno(err, cause, "cannot filter its system calls");
}

#else

int syscall_filter_install(unsigned grants, struct error *err)
{
	(void)grants;
	return error_set(err, ENOTSUP, "this gatord was built without seccomp");
}

#endif
