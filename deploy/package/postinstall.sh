#!/bin/sh
# Starts and restarts nothing: the first start founds a cluster, and upgrades go one broker at a time.
set -e
# The settings may hold passwords, and an upgrade keeps the modes of what is already there.
for path in /etc/ikada /etc/ikada/server.properties /etc/ikada/environment; do
  if [ -n "$(find -H "$path" -maxdepth 0 -perm /o=rwx 2>/dev/null)" ]; then
    chgrp ikada "$path"
    chmod g=rX,o= "$path"
  fi
done
[ -e /var/lib/ikada ] || install -d -o ikada -g ikada -m 0700 /var/lib/ikada
[ ! -d /run/systemd/system ] || systemctl daemon-reload
