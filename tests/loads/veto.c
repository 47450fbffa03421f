/* veto.c: hides the tracepoint with the given id from perf, as another tool's BPF program can. */
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;

	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV },
					     { .code = BPF_JMP | BPF_EXIT } };
	union bpf_attr program;
	memset(&program, 0, sizeof(program));
	program.prog_type = BPF_PROG_TYPE_TRACEPOINT;
	program.insn_cnt = 2;
	program.insns = (uintptr_t)return_0;
	program.license = (uintptr_t) "MIT";
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT,
					 .size = sizeof(event),
					 .config = strtoull(argv[1], NULL, 10) };

	long program_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
	long event_fd = syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);
	if (program_fd < 0 || event_fd < 0 ||
	    ioctl((int)event_fd, PERF_EVENT_IOC_SET_BPF, (int)program_fd) < 0) {
		perror("veto");
		return 1;
	}
	puts("ready");
	fflush(stdout);
	return pause();
}
