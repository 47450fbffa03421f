/* commands.h: the table of gavial's commands, in the order of --help. */
#pragma once

#define COMMANDS(X)                                                            \
	X(doctor, "what works on a target, and the cure for what does not")    \
	X(list, "the counters and tracepoints that a target has")              \
	X(record, "save a capture as an .apc folder")                          \
	X(snapshot, "save what has just happened, from a daemon's --history")  \
	X(report, "the totals of a saved capture, and whether it is complete") \
	X(diff, "what changed between captures, and limits for CI")            \
	X(softirqs, "time in each softirq, its runs, or its delay")            \
	X(hardirqs, "time in each interrupt handler, or its runs")             \
	X(ipi, "interrupts between CPUs: reasons, senders and latency")        \
	X(functions, "count and time the calls of kernel or user functions")   \
	X(stat, "count any tracepoints")                                       \
	X(profile, "where a tracepoint's hits happened")                       \
	X(latency, "how long threads waited for a CPU, and why")               \
	X(trace, "log events in time order, and the time between two")         \
	X(watch, "run a script at an event or a threshold")                    \
	X(top, "watch counters live, for each CPU")                            \
	X(view, "open a saved capture as charts in a browser")                 \
	X(export, "write a saved capture as HTML, Perfetto, CSV or JSON")

/* argv[0] is the command's name; the result is the exit status. */
#define DECLARE_COMMAND(name, summary) int command_##name(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)
