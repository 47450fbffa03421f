/* places.c: all the code in a program or library that one name stands for. */
#include <stdlib.h>
#include <string.h>

#include "daemon/system/symbols/branches.h"
#include "daemon/system/symbols/function_name.h"
#include "daemon/system/symbols/symbols.h"
#include "support/elf/elf_file.h"
#include "support/text.h"

#define MAX_HINTS 4
#define WRAPPER_BYTES 64

struct match {
	struct elf_function function;
	size_t stem_length;
	enum symbol_role role;
	enum name_fit fit;
	bool left_out;
	bool watched;		       /* it is left out, and calls may pass it alone */
	const struct match *passes_to; /* the one at which its calls are counted */
	struct code_place place;
};

struct place_search {
	const char *path;
	const char *asked;
	const char *version; /* the one asked for, or "" */
	struct function_name name;

	struct elf_file file;
	struct elf_file debug;
	struct error stripped; /* why symbols may be missing; or "" */
	bool in_go;
	Elf64_Shdr go_table;

	struct buffer stem; /* of the symbol being visited */
	ARRAY(struct match) matches;
	char folded[MAX_HINTS][SYMBOL_NAME_BYTES]; /* other functions at their addresses */
	size_t folded_count;
	struct code_places *out;
	bool failed;
};

static void visit_functions(const struct place_search *s, elf_visitor *visit, void *context)
{
	Elf64_Shdr symbols;
	elf_file_functions(&s->file, visit, context);
	if (s->debug.bytes)
		elf_file_functions(&s->debug, visit, context);
	else if (s->in_go && !elf_file_section(&s->file, ".symtab", &symbols))
		go_table_functions(&s->file, &s->go_table, visit, context);
}

/* name@@VERSION is a library's default version, and name@VERSION an older one. */
static const char *version_in(const char *name)
{
	const char *at = name + strcspn(name, "@");
	return at + strspn(at, "@");
}

static const char *take_stem(struct place_search *s, const char *symbol, size_t length)
{
	s->stem.length = 0;
	buffer_add(&s->stem, symbol, length);
	return buffer_text(&s->stem);
}

static void name_place(struct place_search *s, struct match *m)
{
	const struct elf_function *f = &m->function;
	const char *suffix = f->symbol + m->stem_length;
	const char *stem = take_stem(s, f->symbol, m->stem_length);
	text_format(m->place.name, sizeof(m->place.name), "%s%.*s%s%s",
		    function_name_show(&s->name, stem, true), (int)strcspn(suffix, "@"), suffix,
		    *f->version ? "@" : "", f->version);
}

static void keep(struct place_search *s, struct match *m)
{
	const struct elf_function *f = &m->function;
	m->place = (struct code_place){
		.address = f->address, .size = f->size, .thumb = f->thumb, .indirect = f->indirect
	};
	if (!elf_file_code_offset(&s->file, f->address, &m->place.offset))
		return;
	name_place(s, m);
	s->failed |= !array_push(&s->matches, *m);
}

static void consider(void *context, const struct elf_function *function)
{
	struct place_search *s = context;
	struct match m = { .function = *function };
	size_t length = strcspn(function->symbol, "@");
	if (function->symbol[length]) {
		m.function.version = version_in(function->symbol);
		m.function.old_version = function->symbol[length + 1] != '@';
	}
	if (*s->version && !text_equal(s->version, m.function.version))
		return;

	m.stem_length = symbol_stem(function->symbol, length, s->in_go, &m.role);
	m.fit = function_name_fit(&s->name, take_stem(s, function->symbol, m.stem_length));
	/* A copy or a part may also be asked for by its own symbol. */
	if (!m.fit && m.stem_length < length && strncmp(function->symbol, s->asked, length) == 0 &&
	    strcspn(s->asked, "@") == length) {
		m.fit = FIT_FULL;
		m.role = m.role == SYMBOL_COLD ? SYMBOL_COLD : SYMBOL_WHOLE;
	}
	if (m.fit)
		keep(s, &m);
}

/* Of several names for one address, that with a version comes first. */
static int by_offset(const void *a, const void *b)
{
	const struct match *x = a, *y = b;
	if (x->place.offset != y->place.offset)
		return x->place.offset < y->place.offset ? -1 : 1;
	if (x->function.indirect != y->function.indirect)
		return y->function.indirect - x->function.indirect;
	if (x->role != y->role)
		return (int)x->role - (int)y->role;
	if (!*x->function.version != !*y->function.version)
		return *x->function.version ? -1 : 1;
	if (x->function.old_version != y->function.old_version)
		return x->function.old_version - y->function.old_version;
	return strcmp(x->function.symbol, y->function.symbol);
}

static void drop_aliases_and_worse_fits(struct place_search *s)
{
	struct match *all = s->matches.items;
	enum name_fit best = FIT_NONE;
	for (size_t i = 0; i < s->matches.count; i++)
		best = all[i].fit > best ? all[i].fit : best;
	if (all)
		qsort(all, s->matches.count, sizeof(*all), by_offset);

	size_t kept = 0;
	for (size_t i = 0; i < s->matches.count; i++)
		if (all[i].fit == best &&
		    (!kept || all[kept - 1].place.offset != all[i].place.offset))
			all[kept++] = all[i];
	s->matches.count = kept;
}

static bool same_stem(const struct match *a, const struct match *b)
{
	return a->stem_length == b->stem_length &&
	       memcmp(a->function.symbol, b->function.symbol, a->stem_length) == 0;
}

static bool is_entry(const struct match *m)
{
	return !m->left_out && m->role != SYMBOL_COLD;
}

/* A function calls its own part, so probing both would count a call twice. */
static void settle_part(struct place_search *s, struct match *part)
{
	for (size_t i = 0; i < s->matches.count && !part->left_out; i++)
		part->left_out = s->matches.items[i].role == SYMBOL_WHOLE &&
				 same_stem(&s->matches.items[i], part);
	part->watched = part->left_out;
	if (!part->left_out)
		error_format(
			&s->out->missed, 0,
			"only the part %s was not inlined, so calls that do not reach it are not "
			"counted; name that part, or build with -fno-partial-inlining",
			part->place.name);
}

/* Of the variants of one constructor or destructor, D0 calls D1 and C1 calls C2. */
static bool is_outer_variant(const struct match *a, const struct match *b)
{
	const char *x = a->function.symbol, *y = b->function.symbol;
	if (a->stem_length != b->stem_length || !text_starts_with(x, "_Z"))
		return false;
	size_t i = 0;
	while (i < a->stem_length && x[i] == y[i])
		i++;
	return i && i < a->stem_length && strchr("CD", x[i - 1]) && x[i] < y[i] && y[i] <= '5' &&
	       memcmp(x + i + 1, y + i + 1, a->stem_length - i - 1) == 0;
}

/*
 * One overload that calls another makes two calls. But an old version that calls the new, a
 * variant that calls another, and a wrapper that Go made, only pass one call on. So does a
 * copy that is just a jump to another, which is how compilers merge equal code.
 */
static void settle_forwarding(struct place_search *s, struct match *m)
{
	for (size_t i = 0; i < s->matches.count && is_entry(m); i++) {
		struct match *to = &s->matches.items[i];
		bool versions = *m->function.version && *to->function.version && same_stem(m, to);
		bool wrapper = versions || s->in_go || is_outer_variant(m, to);
		bool at_once = false;
		if (to == m || to->role != SYMBOL_WHOLE || to->function.indirect ||
		    to->passes_to == m || !(wrapper || same_stem(m, to)))
			continue;
		if (!s->out->slots.count)
			s->failed |= !elf_file_slots(&s->file, &s->out->slots);
		if (!branches_reach(&s->file, &s->out->slots, &m->place, to->place.address,
				    &at_once) ||
		    !(wrapper || at_once))
			continue;

		/* A default version that is more than a wrapper may seldom call the old one. */
		if (versions && !m->function.old_version && m->place.size > WRAPPER_BYTES) {
			to->left_out = true;
			to->watched = true;
			continue;
		}
		m->left_out = true;
		m->passes_to = to;
		m->watched = versions && !at_once;
	}
}

/* target_clones makes f a chooser among f.default, f.avx2 and so on. */
struct chooser {
	struct place_search *search;
	struct match match;
};

static void consider_implementation(void *context, const struct elf_function *function)
{
	const struct chooser *c = context;
	struct match m = c->match;
	if (strncmp(function->symbol, m.function.symbol, m.stem_length) != 0 ||
	    function->symbol[m.stem_length] != '.' || function->address == m.function.address ||
	    strstr(function->symbol, ".resolver"))
		return;
	m.function = *function;
	symbol_stem(function->symbol, strlen(function->symbol), false, &m.role);
	keep(c->search, &m);
}

static void settle_choosers(struct place_search *s)
{
	for (size_t i = 0, count = s->matches.count; i < count; i++) {
		struct chooser chooser = { s, s->matches.items[i] };
		size_t before = s->matches.count;
		if (!chooser.match.function.indirect)
			continue;
		visit_functions(s, consider_implementation, &chooser);
		bool outdated = chooser.match.function.old_version && count > 1;
		s->matches.items[i].left_out = s->matches.count > before || outdated;
		if (s->matches.count > before || !outdated)
			continue;

		/* The loader runs a chooser for each program that uses it. */
		s->matches.items[i].watched = true;
		error_format(
			&s->out->caveat, 0,
			"if a program that is already running uses the old version %s, its calls "
			"are not counted",
			chooser.match.place.name);
	}
	drop_aliases_and_worse_fits(s);
}

/* A library's own second names, such as __libc_malloc, cfree and open64, are no other function. */
static bool is_alias(const struct match *m, const char *ours, const char *name)
{
	return text_equal(name, ours) ||
	       (*m->function.version && (strstr(name, ours) || strstr(ours, name)));
}

/* Equal code is folded into one function, which then bears the names of all. */
static void consider_folded(void *context, const struct elf_function *function)
{
	struct place_search *s = context;
	for (size_t i = 0; i < s->matches.count && s->folded_count < MAX_HINTS; i++) {
		const struct match *m = &s->matches.items[i];
		if (m->function.address != function->address || !is_entry(m) ||
		    function->indirect || function->old_version)
			continue;

		struct match other = { .function = *function };
		other.stem_length = symbol_stem(function->symbol, strcspn(function->symbol, "@"),
						s->in_go, &other.role);
		if (function_name_fit(&s->name, take_stem(s, function->symbol, other.stem_length)))
			return;
		char ours[SYMBOL_NAME_BYTES], *name = s->folded[s->folded_count];
		text_format(ours, sizeof(ours), "%s",
			    function_name_show(&s->name,
					       take_stem(s, m->function.symbol, m->stem_length),
					       true));
		text_format(name, SYMBOL_NAME_BYTES, "%s",
			    function_name_show(&s->name,
					       take_stem(s, function->symbol, other.stem_length),
					       true));
		size_t first = 0;
		while (!text_equal(s->folded[first], name))
			first++;
		s->folded_count += first == s->folded_count && !is_alias(m, ours, name);
	}
}

/*
 * Callers go to a copy of an exported function only if nothing can take that function's place:
 * in a program, or in C++ and Rust. The C library has an interpreter too, but also has versions.
 */
static bool may_have_unnamed_copies(const struct place_search *s)
{
	const struct elf_function *f = &s->matches.items[0].function;
	Elf64_Shdr section;
	return *s->stripped.text &&
	       (text_starts_with(f->symbol, "_Z") || text_starts_with(f->symbol, "_R") ||
		(!*f->version && elf_file_section(&s->file, ".interp", &section)));
}

static void add_caveats(struct place_search *s, struct error *caveat)
{
	visit_functions(s, consider_folded, s);
	if (s->folded_count)
		error_append(caveat, "%s%s shares its code with ", *caveat->text ? "; " : "",
			     s->asked);
	for (size_t i = 0; i < s->folded_count; i++)
		error_append(caveat, "%s%s", s->folded[i],
			     i + 1 < s->folded_count ? ", " : ", whose calls count too");
	if (may_have_unnamed_copies(s))
		error_append(caveat,
			     "%s%s is stripped, so if the compiler made copies of %s, their calls "
			     "are not counted; install its debug file",
			     *caveat->text ? "; " : "", s->path, s->asked);
}

struct hints {
	struct place_search *search;
	struct suggestion spelling;
	char names[MAX_HINTS][SYMBOL_NAME_BYTES];
	size_t count;
	bool unreadable;
};

static void consider_hint(void *context, const struct elf_function *function)
{
	struct hints *h = context;
	struct place_search *s = h->search;
	struct match m = { .function = *function };
	m.stem_length =
		symbol_stem(function->symbol, strcspn(function->symbol, "@"), s->in_go, &m.role);
	const char *stem = take_stem(s, function->symbol, m.stem_length);
	h->unreadable |= function_name_is_unreadable(stem);
	if (m.role == SYMBOL_COLD || h->count == MAX_HINTS)
		return;
	if (!function_name_resembles(&s->name, stem)) {
		suggestion_offer(&h->spelling,
				 function_name_show(&s->name, stem, strchr(s->asked, '(')));
		return;
	}

	const char *version = *s->version ? function->version : "";
	text_format(h->names[h->count], sizeof(h->names[0]), "%s%s%s",
		    function_name_show(&s->name, stem, true), *version ? "@" : "", version);
	size_t first = 0;
	while (!text_equal(h->names[first], h->names[h->count]))
		first++;
	h->count += first == h->count && (*version || !*s->version);
}

static int explain_absence(struct place_search *s, struct error *err)
{
	if (s->matches.count && strstr(s->asked, ".cold"))
		return error_set(err, EINVAL,
				 "%s is jumped to and never called; name it without .cold",
				 s->asked);

	struct hints h = { .search = s, .spelling = { .word = s->asked } };
	visit_functions(s, consider_hint, &h);
	if (h.spelling.best[0] && h.count < MAX_HINTS)
		text_format(h.names[h.count++], sizeof(h.names[0]), "%s", h.spelling.best);

	error_format(err, 0, "%s has no function %s; ", s->path, s->asked);
	if (*s->stripped.text)
		error_append(err, "%s; ", s->stripped.text);
	if (h.unreadable)
		error_append(err, "C++ and Rust names must be mangled, since this gatord was built "
				  "without GAVIAL_DEMANGLE; ");
	for (size_t i = 0; i < h.count; i++)
		error_append(err, "%s%s", i ? " or " : "did you mean ", h.names[i]);
	error_append(err, "%s", h.count ? "?" : "check the spelling, or it may have been inlined");
	return -ENOENT;
}

static struct left_out_place left_out_place(const struct match *m)
{
	return (struct left_out_place){ m->place, m->passes_to ? m->passes_to->place.address : 0 };
}

static int find(struct place_search *s, struct error *err)
{
	struct code_places *out = s->out;
	visit_functions(s, consider, s);
	drop_aliases_and_worse_fits(s);
	settle_choosers(s);

	struct match *all = s->matches.items;
	for (size_t i = 0; i < s->matches.count; i++) {
		if (all[i].role == SYMBOL_PART)
			settle_part(s, &all[i]);
		else if (!all[i].function.indirect)
			settle_forwarding(s, &all[i]);
	}
	for (size_t i = 0; i < s->matches.count; i++) {
		if (is_entry(&all[i]))
			s->failed |= !array_push(&out->entries, all[i].place);
		else if (all[i].role == SYMBOL_COLD)
			s->failed |= !array_push(&out->cold, all[i].place);
		else if (all[i].watched)
			s->failed |= !array_push(&out->left_out, left_out_place(&all[i]));
	}
	if (out->entries.count)
		add_caveats(s, &out->caveat);
	if (s->failed || s->stem.failed || function_name_failed(&s->name))
		return error_no_memory(err);
	return out->entries.count ? 0 : explain_absence(s, err);
}

int symbols_find_places(int fd, const char *path, const char *name, struct code_places *out,
			struct error *err)
{
	struct place_search s = {
		.path = path, .asked = name, .version = version_in(name), .out = out
	};
	*out = (struct code_places){ 0 };
	if (!*name || *name == '@')
		return error_set(err, EINVAL, "name a function after \"%s:\"", path);
	if (!elf_file_open(&s.file, fd))
		return error_set(err, EINVAL, "%s is not a program or library", path);

	Elf64_Shdr symbols;
	s.in_go = go_table_find(&s.file, &s.go_table);
	if (!elf_file_section(&s.file, ".symtab", &symbols)) {
		error_format(&s.stripped, 0,
			     "it is stripped, so only exported functions have names");
		if (debug_file_open(&s.debug, &s.file, fd, "", &s.stripped) || s.in_go)
			s.stripped.text[0] = '\0';
	}
	function_name_init(&s.name, name, strcspn(name, "@"));
	int rc = find(&s, err);

	function_name_free(&s.name);
	buffer_free(&s.stem);
	free(s.matches.items);
	elf_file_close(&s.debug);
	elf_file_close(&s.file);
	return rc;
}

void code_places_free(struct code_places *places)
{
	free(places->entries.items);
	free(places->cold.items);
	free(places->left_out.items);
	map_free(&places->slots);
	*places = (struct code_places){ 0 };
}
