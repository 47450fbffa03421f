/* commands.h: gavial's commands. argv[0] is the command's name; the result is the exit status. */
#pragma once

int command_list(int argc, char **argv);
int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
