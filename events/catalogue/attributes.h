/* attributes.h: every attribute of an `event` element that has a meaning. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum attribute_form {
	FORM_TEXT,     /* the white space around it does not count */
	FORM_VERBATIM, /* all of it counts */
	FORM_BOOL,
	FORM_WORD,
	FORM_TRACEPOINT,
	FORM_TRACEPOINTS, /* a comma list */
};

enum attribute_role {
	ROLE_DISPLAY,	 /* changes only how the host draws the values */
	ROLE_MEANING,	 /* changes the values, and the host needs it too */
	ROLE_EVALUATION, /* tells the daemon how to get the values of an ftrace_ counter */
	ROLE_TRIGGER,	 /* asks for snapshots, and changes no value */
};

struct attribute {
	const char *name;
	enum attribute_role role;
	enum attribute_form form;
	const char *const *words; /* for FORM_WORD, in the order of the enum that they stand for */
};

/* Ends with an entry whose name is NULL. */
extern const struct attribute event_attributes[];

/* NULL if the name is not one of them. */
const struct attribute *attribute_find(const char *name);

/* Whether it is none of them, but is expected: Arm's catalogues or our own output have it. */
bool attribute_is_passed_on(const char *name);

/* What an unknown name may stand for, or NULL. *sure is false if it may well be someone's own. */
const struct attribute *attribute_suggest(const char *name, bool *sure);
