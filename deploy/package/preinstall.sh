#!/bin/sh
# The group must exist before the package's files are unpacked, because some belong to it.
set -e
getent group ikada >/dev/null || groupadd --system ikada
getent passwd ikada >/dev/null ||
  useradd --system --gid ikada --home-dir /var/lib/ikada --shell /usr/sbin/nologin ikada
