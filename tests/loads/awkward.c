/* Calls functions that are hard to probe, 10 times each, and says whether all went well. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#define CALLS 10
#define STACK_BYTES 65536

#define APART __attribute__((noinline))
#define FUNCTION(name, code)                                                                     \
	__asm__(".text\n.balign 16\n.globl " name "\n.type " name ",%function\n" name ":\n" code \
		"\n.size " name ",.-" name)

long nap(long ms);
long switcher(long n);
long helper(long n);
long jumper(long n);
void in_fibre(long which);
_Noreturn void give_up(void);

/* Each returns its argument, unless it counts that down to 0. */
long only_return(long), bad_start(long), loops(long), tail_direct(long), tail_pointer(long);
long data_inside(long), no_size(long), ping(long), split(long), vector_start(long);
extern const unsigned inline_data[];

static jmp_buf landing;

APART long nap(long ms)
{
	nanosleep(&(struct timespec){ .tv_nsec = ms * 1000000 }, NULL);
	return ms;
}

#if defined(__x86_64__)
#define RETURNS 0xc3c3c3c3
FUNCTION("only_return", "ret");
FUNCTION("bad_start", "lock orl $0, (%rsp); mov %rdi, %rax; ret");
FUNCTION("vector_start", "vpcmpeqb %xmm0, %xmm0, %xmm0; mov %rdi, %rax; ret");
FUNCTION("loops", "dec %rdi; jnz loops; mov %rdi, %rax; ret");
FUNCTION("tail_direct", "jmp nap");
FUNCTION("tail_pointer", "test $1, %dil; jz 1f; mov %rdi, %rax; ret\n"
			 "1: lea nap(%rip), %rax; jmp *%rax");
FUNCTION("data_inside", "jmp 1f; .globl inline_data; inline_data: .long 0xc3c3c3c3\n"
			"1: mov %rdi, %rax; ret");
FUNCTION("ping", "dec %rdi; jnz pong; mov %rdi, %rax; ret");
FUNCTION("pong", "jmp ping");
FUNCTION("split", "test $1, %dil; jz split.cold; mov %rdi, %rax; ret");
FUNCTION("split.cold", "mov %rdi, %rax; ret");
FUNCTION("hopeless", "hlt");
__asm__(".globl no_size; .type no_size,%function; no_size: mov %rdi, %rax; ret");
#elif defined(__aarch64__)
#define RETURNS 0xd65f03c0
FUNCTION("only_return", "ret");
FUNCTION("bad_start", "ldr x0, 1f; ret; 1: .quad 2");
FUNCTION("loops", "subs x0, x0, 1; b.ne loops; ret");
FUNCTION("tail_direct", "b nap");
FUNCTION("tail_pointer", "tbz x0, 0, 1f; ret; 1: adr x16, nap; br x16");
FUNCTION("data_inside", "b 1f; .globl inline_data; inline_data: .long 0xd65f03c0; 1: ret");
FUNCTION("ping", "subs x0, x0, 1; b.ne pong; ret");
FUNCTION("pong", "b ping");
FUNCTION("split", "hint 34; hint 25; tbz x0, 0, split.cold; hint 29; ret"); /* bti, paciasp */
FUNCTION("split.cold", "hint 29; ret");
FUNCTION("hopeless", "ldxr x1, [x0]; stxr w2, x1, [x0]; cbnz w2, hopeless; ret");
__asm__(".globl no_size; .type no_size,%function; no_size: nop; ret");
#endif

static void expect(long got, long wanted, const char *what)
{
	if (got == wanted)
		return;
	printf("%s gave %ld, not %ld\n", what, got, wanted);
	exit(1);
}

static void call_assembly(long n)
{
#ifdef RETURNS
	only_return(n);
	expect(bad_start(2), 2, "bad_start");
	expect(loops(n), 0, "loops");
	expect(tail_direct(2), 2, "tail_direct");
	expect(nap(0), 0, "nap");
	expect(tail_pointer(n % 2), n % 2, "tail_pointer");
	expect(data_inside(n), n, "data_inside");
	expect(*(const volatile unsigned *)inline_data, RETURNS, "inline_data");
	expect(no_size(n), n, "no_size");
	expect(ping(3), 0, "ping");
	expect(split(n), n, "split");
#endif
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx"))
		expect(vector_start(n), n, "vector_start");
#endif
	(void)n;
}

#ifdef __arm__
__attribute__((target("arm"))) /* the others are Thumb code */
#endif
APART long
switcher(long n)
{
	static volatile long sink;
	switch (n) {
	case 1:
		return sink += 3;
	case 2:
		return sink *= 5;
	case 3:
		return sink ^= 7;
	case 4:
		return sink -= 9;
	case 5:
		return sink |= 11;
	case 6:
		return sink &= 13;
	case 7:
		return sink /= 3;
	case 8:
		return sink %= 5;
	case 9:
		return sink >>= 1;
	case 10:
		longjmp(landing, 1);
	case 11:
		return sink + 1;
	case 12:
		return sink * 9;
	default:
		return 0;
	}
}

APART long helper(long n)
{
	__asm__ volatile("");
	return n;
}

APART long jumper(long n)
{
	if (n % 2)
		longjmp(landing, 1);
	return helper(n);
}

/* From one place: a call that is left, a pause, and a call of what jumper would have jumped to. */
static APART void call_jumper(long n)
{
	static long (*const volatile callees[])(long) = { jumper, helper };
	for (volatile int i = 0; i < 2; i++) {
		if (setjmp(landing))
			nap(100);
		else
			callees[i](n);
	}
}

static ucontext_t scheduler, fibres[2];

APART void in_fibre(long which)
{
	swapcontext(&fibres[which], &scheduler);
	__asm__ volatile("");
}

static void run_fibre(int which)
{
	for (;;)
		in_fibre(which);
}

static void *resume(void *fibre)
{
	swapcontext(&scheduler, fibre);
	return NULL;
}

/* The two fibres' calls overlap and do not nest. Each fibre's last call never returns. */
static void run_fibres(int across_threads)
{
	static char stacks[2][STACK_BYTES];
	for (int i = 0; i < 2; i++) {
		getcontext(&fibres[i]);
		fibres[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_BYTES };
		makecontext(&fibres[i], (void (*)(void))run_fibre, 1, i);
	}
	for (int i = 0; i < CALLS + 2; i++) {
		pthread_t thread;
		if (!across_threads)
			resume(&fibres[i % 2]);
		else if (pthread_create(&thread, NULL, resume, &fibres[i % 2]) == 0)
			pthread_join(thread, NULL);
		nap(2);
	}
}

APART void give_up(void)
{
	exit(0);
}

/* With an argument, the fibres go on in a new thread each time. */
int main(int argc, char **argv)
{
	(void)argv;
	for (volatile long n = 1; n <= CALLS; n++) {
		call_assembly(n);
		if (!setjmp(landing))
			switcher(n);
		call_jumper(n);
	}
	run_fibres(argc > 1);
	puts("finished");
	give_up();
}
