#!/usr/bin/env bash
# Runs a Windows program under Wine, in the prefix that WINEPREFIX names:
#     wine.sh --start | --stop | PROGRAM [ARGUMENT...]
# Between --start and --stop, programs begin at once and leave nothing holding their output open.
set -euo pipefail
: "${WINEPREFIX:?must name a folder for Wine to keep its files in}"
export WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8 DISPLAY=
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='

case $1 in
--start)
    mkdir -p "$WINEPREFIX"
    exec </dev/null >"$WINEPREFIX/start.log" 2>&1
    # The server leaves by itself after ten idle minutes. This fails if it is already running.
    wineserver -p600 || true
    exec wine wineboot
    ;;
--stop) exec wineserver -k ;;
*) exec wine "$@" ;;
esac
