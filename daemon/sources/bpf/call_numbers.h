/* call_numbers.h: the numbers of system calls, which the formats of their events do not give. */
#pragma once

/* For the NAME of sys_enter_NAME; -1 if it is not known for sure. */
int call_number_find(const char *name);
