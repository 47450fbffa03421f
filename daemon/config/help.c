#include "daemon/config/help.h"

#include "daemon/config/flags.h"
#include "support/text.h"

static const char opening[] =
	"gatord captures kernel counters and traces, for Streamline and gavial.\n"
	"\n"
	"Examples:\n"
	"  gatord                                serve hosts on port 8080\n"
	"  gatord -E board.xml --check           check your own counter definitions\n"
	"  gatord --print counters               list what this machine can count\n"
	"  gatord -o run -t 10 -C Linux_net_rx   capture 10 s of the machine into run.apc\n"
	"  gatord -o run -A make -j4             capture one command\n"
	"\n"
	"Usage: gatord [FLAG]... [-A COMMAND [ARGUMENT]...]\n"
	"B is yes or no. Defaults are in brackets. gatord(8) has every flag.\n";

static void write_flag(struct buffer *out, const struct flag *f)
{
	char letter[8] = "";
	char form[64];
	if (f->letter)
		text_format(letter, sizeof(letter), "-%c,", f->letter);
	text_format(form, sizeof(form), "--%s %s", f->name, f->value ? f->value : "");
	buffer_printf(out, "  %-3s %-25s %s\n", letter, form, f->help);
}

void help_write(struct buffer *out)
{
	buffer_add_text(out, opening);
	for (size_t i = 0; i < flag_count; i++) {
		if (flags[i].topic)
			buffer_printf(out, "\n%s:\n", flags[i].topic);
		if (flags[i].help)
			write_flag(out, &flags[i]);
	}
}

#define BANNER(more)                                                                               \
	"Streamline Data Recorder v9.7.2 (Build gavial-" GAVIAL_VERSION ")\n"                      \
	"This is Gavial " GAVIAL_VERSION ", a compatible replacement that is independent of Arm. " \
	"MIT licence." more "\n\n"

void help_write_banner(struct buffer *out)
{
	buffer_add_text(out, BANNER(""));
}

/* It keeps the banner's lines, for the scripts that read them. */
void help_write_version(struct buffer *out)
{
	buffer_add_text(out, BANNER(" Build options:" BUILD_OPTIONS));
}
