#include "daemon/system/symbols/function_name.h"
#include "events/catalogue/counter.h"
#include "support/array.h"
#include "tests/unit/unit.h"

static void a_name_is_split_from_its_binary(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "app:parse", "parse" },
		{ "/a:b/app:parse", "parse" },
		{ "app:io::get(std::string const&)", "io::get(std::string const&)" },
		{ "app:::get", "::get" },
		{ "app:io::name[abi:cxx11]()", "io::name[abi:cxx11]()" },
		{ "app:example.org/x.(*T).Step", "example.org/x.(*T).Step" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(counter_function_name(cases[i][0]), cases[i][1]);
	assert_null(counter_function_name("vfs_read"));
	assert_null(counter_function_name("io::get"));
}

static void only_a_compilers_suffixes_are_taken_off(void **state)
{
	(void)state;
	static const struct {
		const char *symbol, *stem;
		bool in_go;
		enum symbol_role role;
	} cases[] = {
		{ "f.constprop.0.isra.0", "f", false, SYMBOL_WHOLE },
		{ "f.__uniq.123.llvm.456", "f", false, SYMBOL_WHOLE },
		{ "f.1", "f", false, SYMBOL_WHOLE },
		{ "f.part.0.isra.0", "f", false, SYMBOL_PART },
		{ "f.part.0.cold", "f", false, SYMBOL_COLD },
		{ "f.cold.7", "f", false, SYMBOL_COLD },
		{ "f._omp_fn.0", "f._omp_fn.0", false, SYMBOL_WHOLE },
		{ "main.cold", "main.cold", true, SYMBOL_WHOLE },
		{ "main.f.func1.1", "main.f.func1.1", true, SYMBOL_WHOLE },
		{ "runtime.f.abi0", "runtime.f", true, SYMBOL_WHOLE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		enum symbol_role role;
		const char *symbol = cases[i].symbol;
		assert_int_equal(symbol_stem(symbol, strlen(symbol), cases[i].in_go, &role),
				 strlen(cases[i].stem));
		assert_int_equal(role, cases[i].role);
	}
}

#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

static void names_fit_the_symbols_that_they_mean(void **state)
{
	(void)state;
	static const struct {
		const char *name, *stem;
		enum name_fit fit;
	} cases[] = {
		{ "main.(*T).Step", "main.(*T).Step", FIT_FULL },
		{ "main.T.Step", "main.(*T).Step", FIT_NONE },
		{ "main.Max", "main.Max[go.shape.int_0]", FIT_FULL },
		{ "main.(*List).Add", "main.(*List[...]).Add", FIT_FULL },
		{ "main.Max", "main.Max[...].func1", FIT_NONE },
		{ "_ZN2io3getEi", "_ZN2io3getEi", FIT_FULL },
		{ "io::get", "_ZN2io3getEi", FIT_FULL },
		{ "::io::get ( int )", "_ZN2io3getEi", FIT_FULL },
		{ "get", "_ZN2io3getEi", FIT_NONE },
		{ "io::ge", "_ZN2io3getEi", FIT_NONE },
		{ "io::get(long)", "_ZN2io3getEi", FIT_NONE },
		{ "io::get(void)", "_ZN2io3getEv", FIT_FULL },
		{ "io::get(const char *, unsigned)", "_ZN2io3getEPKcj", FIT_FULL },
		{ "io::get(char *, unsigned)", "_ZN2io3getEPKcj", FIT_NONE },
		{ "io::get(const std::string &)", "_ZN2io3getERK" STRING, FIT_FULL },
		{ "io::get(std::vector<int>)", "_ZN2io3getESt6vectorIiSaIiEE", FIT_FULL },
		{ "io::get(int)", "_ZNK2io3getEi", FIT_BUT_QUALIFIERS },
		{ "io::get(int) const", "_ZNK2io3getEi", FIT_FULL },
		{ "io::get(int) const", "_ZN2io3getEi", FIT_NONE },
		{ "io::get", "_ZN2io3getB5cxx11Ev", FIT_FULL },
		{ "io::get", "_ZN2io3getIiEET_S1_", FIT_FULL },
		{ "io::get<int>", "_ZN2io3getIiEET_S1_", FIT_FULL },
		{ "int io::get<int>(int)", "_ZN2io3getIiEET_S1_", FIT_FULL },
		{ "io::get<char>", "_ZN2io3getIiEET_S1_", FIT_NONE },
		{ "io::get(int)", "_ZZN2io3getEiENKUlvE_clEv", FIT_NONE },
		{ "get", "_ZN12_GLOBAL__N_13getEi", FIT_FULL },
		{ "Box::Box", "_ZN3BoxIiEC2Ev", FIT_FULL },
		{ "Box::Box", "_ZN3BoxIiED2Ev", FIT_NONE },
		{ "Box::~Box", "_ZN3BoxIiED2Ev", FIT_FULL },
		{ "A::operator ()", "_ZN1AclEi", FIT_FULL },
		{ "A::operator<", "_ZN1AltIiEEbT_", FIT_FULL },
		{ "A::operator<", "_ZN1AlsEi", FIT_NONE },
		{ "A::operator<", "_ZN1AssEi", FIT_NONE },
		{ "A::operator bool", "_ZN1AcvbEv", FIT_FULL },
		{ "operator new", "_Znam", FIT_NONE },
		{ "A::f", "_ZThn8_N1A1fEv", FIT_NONE },
		{ "p::T::step", "_ZN1p1T4step17h0123456789abcdefE", FIT_FULL },
		{ "<p::T>::step", "_ZN1p1T4step17h0123456789abcdefE", FIT_FULL },
		{ "p::T::step", "_RNvMCs1234_1pNtB2_1T4step", FIT_FULL },
		{ "p::T::go", "_ZN31_$LT$p..T$u20$as$u20$p..Run$GT$2go17h0123456789abcdefE",
		  FIT_FULL },
		{ "<p::T as p::Run>::go",
		  "_ZN31_$LT$p..T$u20$as$u20$p..Run$GT$2go17h0123456789abcdefE", FIT_FULL },
		{ "<p::T as p::Fly>::go",
		  "_ZN31_$LT$p..T$u20$as$u20$p..Run$GT$2go17h0123456789abcdefE", FIT_NONE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (function_name_is_unreadable(cases[i].stem))
			continue;
		struct function_name name;
		function_name_init(&name, cases[i].name, strlen(cases[i].name));
		enum name_fit fit = function_name_fit(&name, cases[i].stem);
		function_name_free(&name);
		if (fit != cases[i].fit)
			fail_msg("%s against %s gives %d", cases[i].name, cases[i].stem, fit);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_split_from_its_binary),
		cmocka_unit_test(only_a_compilers_suffixes_are_taken_off),
		cmocka_unit_test(names_fit_the_symbols_that_they_mean),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
