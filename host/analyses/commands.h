/* commands.h: the analyses. argv[0] is the command's name; the result is the exit status. */
#pragma once

int command_softirqs(int argc, char **argv);
int command_hardirqs(int argc, char **argv);
int command_ipi(int argc, char **argv);
int command_functions(int argc, char **argv);
int command_stat(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_watch(int argc, char **argv);
