/*
 * format_trial.h: libtraceevent folds constants while it parses a print format, and a damaged one
 * can make it divide by zero. So a format that divides is first parsed in a child process.
 */
#pragma once

#include <stdbool.h>

/* Whether formats_add() can be given this format file. Also false if no child can be started. */
bool format_trial(const char *text);
