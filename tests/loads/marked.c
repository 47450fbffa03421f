/*
 * marked N: fires static probes N times at each site, with i from 1 to N. The notes are written
 * here, so that each form of operand is sure to occur, whatever the compiler would choose.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if __SIZEOF_POINTER__ == 8
#define WORD ".8byte"
#define POINTER "8"
#else
#define WORD ".4byte"
#define POINTER "4"
#endif

#define PROBE(name, semaphore, arguments, ...)                                  \
	__asm__ volatile("1: nop\n"                                             \
			 ".pushsection .note.stapsdt,\"\",\"note\"\n"           \
			 ".balign 4\n"                                          \
			 ".4byte 8, 3f - 2f, 3\n"                               \
			 ".asciz \"stapsdt\"\n"                                 \
			 "2: " WORD " 1b, 0, " semaphore "\n"                   \
			 ".asciz \"marked\", \"" name "\", \"" arguments "\"\n" \
			 "3: .balign 4\n"                                       \
			 ".popsection\n"                                        \
			 :                                                      \
			 : __VA_ARGS__                                          \
			 : "memory")

__attribute__((section(".probes"), used)) volatile uint16_t guard;
__attribute__((used)) int32_t variable[2];

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	long guarded = 0;
	for (long i = 1; i <= rounds; i++) {
		/* The register holds more than the argument's own bits. */
		long negative_byte = 0x5500 | (-(i % 100) & 0xff);
		volatile int16_t in_memory = (int16_t)-i;
		const char *volatile word = i % 4 ? "often" : "seldom";

		PROBE("mixed", "0", "-1@%0", "r"(negative_byte));
		PROBE("mixed", "0", "-2@%0", "m"(in_memory));
		PROBE("mixed", "0", POINTER "@%0", "r"(1000 * i));
		PROBE("mixed", "0", "-4@%0", "n"(-7));
		PROBE("text", "0", "4@%0 " POINTER "@%1", "n"(2), "r"(word));
		PROBE("text", "0", "4@%0 " POINTER "@%1", "n"(3), "m"(word));
		PROBE("float", "0", "8f@%0 -4@%1", "r"(i), "r"(i));
		if (guard) {
			PROBE("guarded", "guard", "-4@%0", "r"(i));
			guarded++;
		}
#ifdef __x86_64__
		variable[1] = (int32_t)i;
		PROBE("variable", "0", "-4@4+variable(%%rip)", "r"(i));
#endif
	}
	printf("guarded %ld\n", guarded);
	return 0;
}
