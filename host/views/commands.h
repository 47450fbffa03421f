/* commands.h: the commands that show a capture, or hand it to other tools. */
#pragma once

int command_top(int argc, char **argv);
int command_export(int argc, char **argv);
int command_view(int argc, char **argv);
