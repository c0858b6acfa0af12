#!/bin/sh
# dpkg says "remove" and rpm says 0 when this is no upgrade. The data and its owner stay.
set -e
case "$1" in
remove | 0) [ ! -d /run/systemd/system ] || systemctl disable --now ikada ;;
esac
