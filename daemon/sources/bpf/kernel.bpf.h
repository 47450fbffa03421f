/*
 * kernel.bpf.h: what every program starts from. The kernel's structures are declared with only the
 * members in use; when it loads a program, the kernel fills in where they really are.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel lets a program read a task's members only under a licence that it knows. */
char licence[] SEC("license") = "Dual MIT/GPL";

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct task_struct {
	int pid;
	int tgid;
	int prio;
	int exit_state;
	char comm[16];
} KERNEL_TYPE;
