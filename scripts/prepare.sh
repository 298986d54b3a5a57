# Sourced by the other scripts: moves to the project's root, and defines what they share.
cd "$(dirname "$0")/.."

# prepare debug|release CARGO_OPTION...
# Builds weft, sets `weft` to its path, and exports JAVA_HOME as a JDK 25. If weft finds none, this installs one from
# conda-forge into ~/.jdks, or from the system's packages when run as root.
prepare() {
    if ! command -v cargo >/dev/null; then
        echo "weft needs Rust 1.95 or later: install it with rustup (https://rustup.rs)." >&2
        exit 1
    fi
    target=$(target_folder)
    weft=$target/$1/weft
    shift
    cargo build --locked "$@"
    if ! JAVA_HOME=$("$weft" --print-jdk 2>/dev/null); then
        install_jdk
        JAVA_HOME=$("$weft" --print-jdk)
    fi
    if [ ! -x "$JAVA_HOME/bin/javac" ]; then
        echo "$JAVA_HOME has no javac: install a full JDK 25 (openjdk-25-jdk-headless), and set JAVA_HOME to it." >&2
        exit 1
    fi
    export JAVA_HOME
}

# If this installs nothing, weft's own error says what to install.
install_jdk() {
    echo "No JDK 25 found: installing one from conda-forge into ~/.jdks/openjdk-25." >&2
    conda_create "$HOME/.jdks/openjdk-25" openjdk=25 && return
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        echo "No JDK 25 found: installing openjdk-25-jdk-headless." >&2
        apt-get update -qq && apt-get install -qq --yes openjdk-25-jdk-headless || true
    fi
}

target_folder() {
    cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

# conda_create FOLDER PACKAGE...
conda_create() {
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$@" && return
        fi
    done
    echo "Could not install from conda-forge, which needs micromamba, mamba or conda." >&2
    return 1
}

# Installs Debian packages, unless all are there.
install_packages() {
    if ! dpkg --status "$@" >/dev/null 2>&1; then
        sudo=$([ "$(id -u)" = 0 ] || echo sudo)
        $sudo apt-get update -qq
        $sudo apt-get install -qq --yes --no-install-recommends "$@"
    fi
}
