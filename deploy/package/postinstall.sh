#!/bin/sh
# Starts and restarts nothing: the first start founds a cluster, and upgrades go one broker at a time.
set -e
getent passwd ikada >/dev/null ||
  useradd --system --user-group --home-dir /var/lib/ikada --shell /usr/sbin/nologin ikada
[ -e /var/lib/ikada ] || install -d -o ikada -g ikada -m 0700 /var/lib/ikada
[ ! -d /run/systemd/system ] || systemctl daemon-reload
