# shellcheck shell=bash
# Sourced by the scripts here. It installs what they need into the user's cache, once.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/pawl/tools
export PYTHONDONTWRITEBYTECODE=1

# Puts a conda-forge package, such as actionlint=1.7.12, first on PATH.
use() {
  local prefix=$tools/${1/=/-}
  [[ -d $prefix/bin ]] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$1"
  PATH=$prefix/bin:$PATH
}

use_python() {
  [[ -x $tools/python/bin/pip ]] || python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check \
    -r deploy/generator/requirements.txt -r python/tools.txt
}

# conda-forge's Prometheus lacks it.
use_promtool() {
  PATH=$PATH:$tools/prometheus/usr/bin
  command -v promtool >/dev/null && return
  mkdir -p "$tools/prometheus"
  (
    cd "$tools/prometheus" || exit
    apt-get download prometheus || { apt-get update && apt-get download prometheus; }
    dpkg --extract prometheus_*.deb . && rm prometheus_*.deb
  )
}
