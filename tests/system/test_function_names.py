"""Functions by the names that people know, in programs that real compilers made."""

import re

import pytest

from harness import need_tool


@pytest.fixture
def build(local, tmp_path):
    """Writes the files, and runs a shell script among them."""
    def run(tools, script, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        names = " ".join(f"{name.replace('+', 'x')}={need_tool(name)};" for name in tools.split())
        return local.sh(f"{names} {script}", cwd=tmp_path)
    return run


@pytest.fixture
def calls(gavial, tmp_path):
    """Runs ./p, and checks how often it calls each function of the binary."""
    def check(expected, binary="p"):
        names = [f"{tmp_path}/{binary}:{name}" for name in expected]
        report = gavial.run("functions", "--json", *names, "--", tmp_path / "p").json()
        counts = {row["name"]: row["count"] for row in report["functions"]["rows"]}
        assert counts == dict(zip(names, expected.values()))
        assert report["verdict"]["complete"]
    return check


@pytest.fixture
def refusal(gavial, tmp_path):
    return lambda name, binary="p": gavial.run("functions", f"{tmp_path}/{binary}:{name}",
                                               "--", "true", status=1).stderr


CXX = """
namespace io {
int get(int n) { return n; }
int get(const char *text, unsigned n) { return get(text[n]); }
template <class T> T get(T *p) { return *p; }
[[gnu::abi_tag("v2")]] int name() { return 0; }
}
struct Base { virtual ~Base() {} };
struct Box : virtual Base {
    Box() {}
    ~Box() {}
    int at(int n) { return n; }
    int at(int n) const { return n; }
    bool operator<(const Box &) const { return true; }
    int operator<<(int n) { return n; }
};
struct Crate : Box {};
#define TIMES(n) for (int i = 0; i < n; i++)
int main() {
    long l = 0; char c = 0; Box box; const Box &fixed = box;
    TIMES(1) io::get(i);
    TIMES(2) io::get("ab", 0);
    TIMES(4) io::get(&l);
    TIMES(8) io::get(&c);
    TIMES(3) io::name();
    TIMES(5) box.at(i);
    TIMES(6) fixed.at(i);
    TIMES(7) (void)(box < box);
    TIMES(9) box << 1;
    TIMES(10) delete (Base *)new Box;
    TIMES(20) Crate crate;
}
"""


def test_cxx_overloads_templates_and_members(build, calls, refusal):
    build("g++", "$gxx -o p p.cc", p_cc=CXX)
    calls({"io::get": 17, "io::get( int )": 3, "io::get(const char *, unsigned)": 2,
           "io::get<long>": 4, "_ZN2io3getEi": 3, "io::name": 3, "Box::at(int)": 5,
           "Box::at(int) const": 6, "Box::operator<": 7, "Box::Box": 31, "Box::~Box": 31})
    assert "did you mean io::get?" in refusal("io::gte")
    assert re.search(r"did you mean .*io::get\(int\)", refusal("io::get(float)"))
    assert "did you mean io::name[abi:v2]()?" in refusal("name")


GO = """package main
type T struct{ n int }
//go:noinline
func (t *T) Step() { t.n++ }
//go:noinline
func Max[N int | float64](a, b N) N { if a > b { return a }; return b }
func main() {
    t := &T{}
    for i := 0; i < 10; i++ { t.Step() }
    for i := 0; i < 3; i++ { t.n += Max(i, 1) + int(Max(float64(i), 2)) }
}
"""


@pytest.mark.parametrize("flags", ["", "-ldflags=-s"], ids=["plain", "stripped"])
def test_go_methods_and_generics(build, calls, refusal, flags):
    build("go", f"GOCACHE=${{GOCACHE:-$HOME/.cache/go-build}} $go build {flags} -o p p.go", p_go=GO)
    calls({"main.(*T).Step": 10, "main.Max": 6})
    assert "did you mean main.(*T).Step?" in refusal("main.T.Step")


RUST = """
mod io { pub fn get<N>(n: N) -> N { n } }
struct T(u32);
trait Run { fn go(&self) -> u32; }
impl T { fn step(&mut self) { self.0 += 1 } }
impl Run for T { fn go(&self) -> u32 { self.0 } }
fn main() {
    let mut t = T(0);
    for i in 0..4 { io::get(i); io::get("x"); }
    for _ in 0..5 { t.step(); }
    for _ in 0..6 { t.go(); }
}
"""


@pytest.mark.parametrize("flags", ["", "-C symbol-mangling-version=v0"], ids=["default", "v0"])
def test_rust_paths(build, calls, flags):
    build("rustc", f"$rustc {flags} p.rs", p_rs=RUST)
    calls({"p::io::get": 8, "p::T::step": 5, "p::T::go": 6, "<p::T as p::Run>::go": 6})


COPIES = """
volatile int sink;
__attribute__((cold, noinline)) void rare(int n) { sink = n; }
__attribute__((noinline)) int work(int n, int step) {
    if (n == 3) { rare(n); rare(n + 1); sink += n; }
    for (int i = 0; i < 100; i += step) sink += i * n / step;
    return sink;
}
static __attribute__((noipa)) void helper(void) { sink++; }
void other(void);
int main(int count, char **words) {
    for (int i = 0; i < 500; i++) work(i, 4);
    for (int i = 0; i < 7; i++) work(i, count);
    helper();
    other();
}
"""
OTHER = """static __attribute__((noipa)) void helper(void) {}
void other(void) { helper(); helper(); }
"""


def test_copies_and_namesakes_are_all_counted(build, calls, refusal):
    symbols = build("gcc nm", "$gcc -O3 -freorder-blocks-and-partition "
                    "--param ipa-cp-eval-threshold=1 -o p p.c other.c; $nm p",
                    p_c=COPIES, other_c=OTHER)
    copy, = re.findall(r" (work\.constprop\S*\d)$", symbols, re.M)
    assert " work.cold\n" in symbols
    calls({"work": 507, copy: 500, "helper": 3})
    assert "jumped to and never called" in refusal("work.cold")


def test_a_jump_to_a_copy_is_one_call(build, calls):
    build("gcc", "$gcc -O2 -o p p.c", p_c="""
        __attribute__((noipa)) int copy(int n) __asm__("work.isra.0");
        int copy(int n) { return n; }
        __attribute__((noipa)) int work(int n) { return copy(n); }
        int main(void) { work(1); work(2); copy(3); }
    """)
    calls({"work": 3})


STEP = """static int step(int n) { return n + %d; }
int main(void) { for (int i = 0; i < 9; i++) step(i); }
"""
SPLIT = "$objcopy --only-keep-debug p p.debug; $objcopy --strip-all p"


def test_a_linked_debug_file_must_be_of_the_same_build(build, calls, refusal):
    tools = "gcc objcopy"
    build(tools, f"$gcc -Wl,--build-id=none -o p p.c; {SPLIT}; "
          "$objcopy --add-gnu-debuglink=p.debug p; mkdir .debug; mv p.debug .debug", p_c=STEP % 1)
    calls({"step": 9})
    build(tools, "echo >>.debug/p.debug")
    assert "p.debug is of another build" in refusal("step")
    build(tools, "rm .debug/p.debug")
    assert "its debug file p.debug is not beside it" in refusal("step")


def test_a_debug_file_is_found_by_build_id(build, gavial, tmp_path):
    """The folder is laid over the system's in a mount namespace of the command's own."""
    script = ("mount -t overlay -o lowerdir=$PWD/lib:/usr/lib overlay /usr/lib; "
              f"exec {gavial.path} functions --json ./p:step -- ./p")
    output = build("gcc objcopy unshare",
                   f"$gcc -Wl,--build-id=0xab12345678 -o p p.c; {SPLIT}; "
                   "install -D p.debug lib/debug/.build-id/ab/12345678.debug; "
                   f"$unshare -m sh -ec '{script}'", p_c=STEP % 1)
    assert re.search(r'"count": ?9\b', output)


LIBRARY = """
#define VERSIONS(f) __asm__(".symver " #f "_old," #f "@V1; .symver " #f "_new," #f "@@V2");
volatile int sink;
VERSIONS(apart) VERSIONS(jumps) VERSIONS(wraps)
int apart_new(int n) { return sink += n; }
int apart_old(int n) { return sink -= n; }
__attribute__((noinline)) int jumps_new(int n) { return sink += n; }
int jumps_old(int n) { return jumps_new(n); }
__attribute__((noinline)) int wraps_new(int n) { return sink *= n; }
int wraps_old(int n) { return wraps_new(n + 1) + 1; }
"""
CALLER = """
#define BOTH(f) int f(int), f##1(int); __asm__(".symver " #f "1," #f "@V1");
BOTH(apart) BOTH(jumps) BOTH(wraps)
int main(void) {
    for (int i = 0; i < 3; i++) apart(i), jumps(i), wraps(i);
    for (int i = 0; i < 4; i++) apart1(i), jumps1(i), wraps1(i);
}
"""


@pytest.mark.parametrize("hidden", ["", "local: *_new; *_old;"], ids=["by-stub", "direct"])
def test_every_version_counts_and_each_call_once(build, calls, hidden):
    build("gcc", "$gcc -O2 -s -shared -fPIC -Wl,--version-script=l.map -o l.so l.c; "
          "$gcc -o p p.c $PWD/l.so", l_c=LIBRARY, p_c=CALLER,
          l_map=f"V1 {{ {hidden} }}; V2 {{ }} V1;")
    calls({"apart": 7, "jumps": 7, "wraps": 7, "apart@V1": 4, "apart@@V2": 3}, binary="l.so")


PARTLY = """
#define VERSIONS(f) __asm__(".symver " #f "_old," #f "@V1; .symver " #f "_new," #f "@@V2");
#define APART __attribute__((noipa))
volatile int sink;
VERSIONS(checks) VERSIONS(falls_back) VERSIONS(chooses)
APART int checks_new(int n) { return sink += n; }
int checks_old(int n) { return n ? checks_new(n) : -1; }

APART int falls_back_old(int n) { return sink -= n; }
int falls_back_new(int n) {
    sink += n; sink *= n; sink ^= n; sink -= n; sink |= n; sink /= n; sink %= n;
    return n > 1 ? falls_back_old(n) + 1 : 0;
}

int chooses_new(int n) { return sink += n; }
static int chosen(int n) { return sink -= n; }
static void *choose(void) { return chosen; }
int chooses_old(int) __attribute__((ifunc("choose")));
"""
PARTLY_CALLER = """
#define BOTH(f) int f(int), f##1(int); __asm__(".symver " #f "1," #f "@V1");
BOTH(checks) BOTH(falls_back) BOTH(chooses)
int main(int count, char **words) {
    for (int i = 1; i <= 3; i++) checks(i), checks1(i), falls_back(i), chooses(i);
    if (count > 1) checks1(0), falls_back1(1), chooses1(1);
}
"""


@pytest.mark.parametrize("flags", [[], ["--count-only"], ["--return-probes"]], ids=str)
def test_a_call_that_passes_only_a_left_out_version_is_reported(build, gavial, tmp_path, flags):
    build("gcc", "$gcc -O2 -s -shared -fPIC -Wl,--version-script=l.map -o l.so l.c; "
          "$gcc -Wl,-z,lazy -o p p.c $PWD/l.so", l_c=PARTLY, p_c=PARTLY_CALLER,
          l_map="V1 { local: *_new; *_old; }; V2 { } V1;")
    counts = {"checks": 6, "falls_back": 3, "chooses": 3}
    command = ["functions", "--json", *flags, *(f"./l.so:{name}" for name in counts), "--", "./p"]

    report = gavial.run(*command, cwd=tmp_path).json()
    assert {row["name"][7:]: row["count"] for row in report["functions"]["rows"]} == counts
    assert report["verdict"]["complete"] and "left out" not in str(report["verdict"])

    verdict = gavial.run(*command, "old", cwd=tmp_path).json()["verdict"]
    assert not verdict["complete"]
    assert all(f"only {name}@V1 are left out" in str(verdict) for name in counts)


def test_a_call_that_goes_straight_to_a_part_is_reported(build, gavial, tmp_path):
    build("gcc", "$gcc -O2 -o p p.c", p_c="""
        volatile int sink;
        int part(int n) __asm__("work.part.0"), rest(int n) __asm__("inlined.part.0");
        __attribute__((noipa)) int part(int n) { return sink += n; }
        __attribute__((noipa)) int rest(int n) { return sink -= n; }
        __attribute__((noipa)) int work(int n) { return n ? part(n) + 1 : 0; }
        int main(int count, char **words) { work(0); work(1); rest(1); if (count > 1) part(1); }
    """)

    def verdict(name, *words):
        return gavial.run("functions", "--json", f"./p:{name}", "--", "./p", *words,
                          cwd=tmp_path).json()["verdict"]

    assert verdict("work")["complete"] and verdict("inlined.part.0")["complete"]
    for missed, part in (verdict("work", "x"), "work.part.0"), (verdict("inlined"), "inlined.part"):
        assert not missed["complete"] and part in str(missed)


def test_the_c_librarys_old_versions_leave_a_new_program_complete(build, gavial, tmp_path):
    build("gcc", "$gcc -pthread -o p p.c", p_c="""
        #include <pthread.h>
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
        void *wake(void *p) { pthread_mutex_lock(&lock); pthread_cond_signal(&ready);
                              pthread_mutex_unlock(&lock); return p; }
        int main(void) { pthread_t t; pthread_mutex_lock(&lock); pthread_create(&t, 0, wake, 0);
                         pthread_cond_wait(&ready, &lock); }
    """)
    report = gavial.run("functions", "--json", "libc:pthread_cond_wait",
                        "--", tmp_path / "p").json()
    assert report["functions"]["rows"][0]["count"] == 1
    assert report["verdict"]["complete"] and not report["verdict"]["remarks"]
