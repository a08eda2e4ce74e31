# Sourced by the other scripts. Installs what is missing, says so first, and leaves .venv on the PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH="$PATH:$HOME/.local/bin:/usr/sbin"
unset PYTHONDONTWRITEBYTECODE  # tests and benchmarks start Python hundreds of times

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_packages WHAT DEBIAN_PACKAGE HOMEBREW_PACKAGE
install_packages() {
  if command -v apt-get >/dev/null; then
    echo "$1 is missing. Installing the package '$2' with apt-get." >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >/dev/null
  elif command -v brew >/dev/null; then
    echo "$1 is missing. Installing '$3' with Homebrew." >&2
    brew install "$3"
  else
    echo "$1 is missing, and there is neither apt-get nor Homebrew. Install it, then run this again." >&2
    exit 1
  fi
}

need_postgresql() {
  command -v initdb >/dev/null && return
  for place in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local}/opt/postgresql*/bin; do
    [ -x "$place/initdb" ] && return
  done
  install_packages PostgreSQL postgresql postgresql@17
}

need_uv() {
  export PATH="$PATH:$PWD/.tools/bin"
  uv --version >/dev/null 2>&1 && return
  if ! command -v apt-get >/dev/null; then
    install_packages uv uv uv
    return
  fi
  # Debian and Ubuntu do not package uv, and their Python takes packages only in a virtual environment.
  python3 -c 'import ensurepip' 2>/dev/null || install_packages "Python's venv module" python3-venv python
  echo "uv is missing. Installing it from PyPI into .tools/." >&2
  python3 -m venv --clear .tools
  .tools/bin/pip install --quiet uv
}

# need_stocktake [more arguments of `uv pip install`]
need_stocktake() {
  need_uv
  [ -x .venv/bin/python ] || uv venv --quiet .venv
  uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[s3,qdrant,code]' "$@"
  export PATH="$PWD/.venv/bin:$PATH"
}

need_browser() {
  for browser in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
    command -v "$browser" >/dev/null && return
  done
  for browser in Chromium "Google Chrome"; do
    [ -d "/Applications/$browser.app" ] && return
  done
  if grep -qs '^ID=ubuntu' /etc/os-release; then
    install_packages Chromium chromium-browser google-chrome
  else
    install_packages Chromium chromium google-chrome
  fi
}

# Ceph and Swift are unpacked and not installed, because their packages would add users and start services.
need_s3_servers() {
  need_uv  # first, since installing it empties .tools/
  [ -d .tools/servers ] && return
  if ! command -v apt-get >/dev/null; then
    echo "Ceph and Swift come from apt-get, which is missing. The tests that need them are skipped." >&2
    return
  fi
  [ -x /usr/bin/python3 ] || install_packages Python python3 python
  echo "Ceph and Swift are missing. Unpacking their packages into .tools/servers/." >&2
  as_root apt-get update -qq
  local wanted=(ceph-mon ceph-osd ceph-base ceph-common radosgw librados2 python3-rados python3-swift memcached)
  local needed draft=.tools/servers.partial
  needed=$(apt-get --simulate install --no-install-recommends "${wanted[@]}" | awk '/^Inst /{print $2}')
  rm -rf "$draft"
  mkdir -p "$draft/packages"
  (cd "$draft/packages" && printf '%s\n' "${wanted[@]}" $needed | sort -u | xargs apt-get download -qq -o APT::Sandbox::User=root)
  for package in "$draft"/packages/*.deb; do dpkg --extract "$package" "$draft"; done
  rm -r "$draft/packages"
  mv "$draft" .tools/servers
}

# A locale that is not UTF-8 is compiled from these sources for one test.
need_locale_sources() {
  if command -v apt-get >/dev/null && [ ! -e /usr/share/i18n/locales/de_DE ]; then
    install_packages "The locales' sources" locales ""
  fi
}
