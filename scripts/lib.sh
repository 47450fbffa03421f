# shellcheck shell=bash disable=SC2034
# What the scripts share: Debian packages, root rights, downloads and builds.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${GAVIAL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gavial}

build_packages=(gcc libc6-dev cmake ninja-build pkg-config libxml2-dev libtracefs-dev
	libtraceevent-dev libmicrohttpd-dev libjansson-dev libelf-dev libncurses-dev libiberty-dev
	libzydis-dev clang libbpf-dev)
test_packages=(libcmocka-dev python3 python3-pytest iproute2 util-linux mount procps xz-utils
	bash-completion mandoc tmux openssh-client openssh-server prometheus dpkg-dev file lintian strace
	bpftrace curl jq rt-tests)
test_packages+=(g++ golang-go rustc systemtap-sdt-dev)
# Ubuntu's Chromium is a snap, which cannot read the tests' files. There, its tests are skipped.
! grep -qx ID=debian /etc/os-release || test_packages+=(chromium libbpf-tools linux-perf)
test_packages+=(libdebuginfod1)
guest_packages=(qemu-system-arm qemu-system-x86 cpio make adb)
lint_packages=(clang clang-format clang-tidy flake8 mypy shellcheck mandoc git)
musl_packages=(musl-tools linux-libc-dev cmake ninja-build make pkg-config dpkg-dev)
clang_packages=(clang libclang-rt-dev)

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Prints the comment that opens the script.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

bad_usage() {
	usage >&2
	exit 2
}

# as_root REASON COMMAND...
as_root() {
	local reason=$1
	shift
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "root is needed $reason, and there is no sudo"
		say "Using sudo $reason"
		sudo "$@"
	fi
}

# Shows a command's output only if it fails, and then without ninja's progress lines.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || grep -v '^\[[0-9]*/[0-9]*\] ' <<<"$output" >&2 || true
	return "$status"
}

# install_packages PURPOSE PACKAGE...
install_packages() {
	local purpose=$1 package missing=()
	shift
	if ! command -v apt-get >/dev/null; then
		say "No apt-get here. Needed $purpose, under Debian's names: $*"
		return
	fi
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "Installing, $purpose: ${missing[*]}"
	# shellcheck disable=SC2016
	as_root "to install packages" bash -c "$(declare -f quietly apt_install)"'
		apt_install "$@"' apt_install "${missing[@]}"
}

# Tests start servers of their own. Installing one must not open a port on the user's machine, now
# or at the next boot, so units that are new are masked during the installation and then disabled.
apt_install() {
	local unit units=() status=0
	if [[ -d /run/systemd/system ]]; then
		[[ " $* " != *" openssh-server "* ]] || units+=(ssh.service ssh.socket)
		[[ " $* " != *" prometheus "* ]] || units+=(prometheus.service)
	fi
	for unit in "${units[@]}"; do
		quietly systemctl mask --runtime "$unit"
	done
	quietly apt-get update
	DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends \
		-o DPkg::Lock::Timeout=300 "$@" || status=$?
	for unit in "${units[@]}"; do
		quietly systemctl unmask --runtime "$unit"
		quietly systemctl disable "$unit"
	done
	return "$status"
}

# configure FOLDER CMAKE_OPTION...
configure() {
	local folder=$1 options=()
	shift
	[[ -e $folder/CMakeCache.txt ]] || options+=(-G Ninja)
	! command -v ccache >/dev/null || options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
	quietly cmake -S "$top" -B "$folder" "${options[@]}" "$@"
}

# build FOLDER [TARGET...]
build() {
	local folder=$1
	shift
	CCACHE_BASEDIR=$top quietly cmake --build "$folder" -j "${GAVIAL_JOBS:-$(nproc)}" \
		--target "${@:-all}"
}

# cached NAME COMMAND... prints the path of a folder in the cache. The first time, it runs
# COMMAND in an empty folder, which takes that place only if COMMAND succeeds.
cached() (
	set -e
	folder=$cache/$1
	shift
	mkdir -p "$cache"
	exec 9>"$folder.lock"
	flock 9
	if [[ ! -d $folder ]]; then
		rm -rf "$folder.new"
		mkdir "$folder.new"
		cd "$folder.new"
		"$@" >&2
		mv "$folder.new" "$folder"
	fi
	echo "$folder"
)

# Where this machine's apt gets Debian from.
debian_mirror() {
	local query=(apt-get indextargets --format "\$(REPO_URI)" 'Label: Debian')
	[[ $("${query[@]}") ]] || as_root "to fetch apt's package lists" apt-get -qq update >&2
	"${query[@]}" | tail -n 1 | grep . || die "this machine's apt sources are not Debian's"
}

# use_suite SUITE makes apt read that Debian release, from the mirror that this machine uses for its
# own. It keeps its files in the current folder.
use_suite() {
	local codename mirror
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	[[ $1 != "$codename" ]] || return 0
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $codename" |
		sed -n 1p)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" \
		>sources.list
	echo "Dir::Etc { SourceList \"$PWD/sources.list\"; SourceParts /dev/null; };" >apt.conf
	export APT_CONFIG=$PWD/apt.conf
}

# foreign_apt ARCH TOOL ARGUMENT... runs apt-get or apt-cache for another architecture, with this
# machine's sources but with package lists of its own in the current folder. It needs no root.
foreign_apt() {
	local options=("-oAPT::Architecture=$1" "-oAPT::Architectures=$1" -oAcquire::Retries=3
		"-oDir::State::Lists=$PWD/apt/lists" -oDir::State::status=/dev/null
		"-oDir::Cache=$PWD/apt/cache" "-oAPT::Sandbox::User=$(id -un)")
	if [[ ! -d apt ]]; then
		mkdir -p apt/lists/partial apt/cache/archives/partial
		quietly apt-get "${options[@]}" update
	fi
	"$2" "${options[@]}" "${@:3}"
}

# unpack_packages ARCH PACKAGE... downloads them and unpacks them into the current folder.
unpack_packages() {
	local arch=$1 file
	shift
	say "Downloading for $arch, into $cache: $*"
	quietly foreign_apt "$arch" apt-get download "$@" ||
		die "this machine's apt sources do not give those $arch packages; Debian 12's do"
	for file in ./*.deb; do
		dpkg -x "$file" .
		rm "$file"
	done
}

# The GNU name of a Debian architecture.
triplet_of() {
	case $1 in
	arm64) echo aarch64-linux-gnu ;;
	armhf) echo arm-linux-gnueabihf ;;
	amd64) echo x86_64-linux-gnu ;;
	*) die "unknown architecture \"$1\"; choose arm64, armhf or amd64" ;;
	esac
}

install_compiler() {
	local triplet packages=(gcc libc6-dev)
	triplet=$(triplet_of "$1")
	[[ $1 == "$(dpkg --print-architecture)" ]] ||
		packages=("gcc-${triplet//_/-}" "libc6-dev-$1-cross")
	install_packages "to compile for $1" "${packages[@]}"
}
