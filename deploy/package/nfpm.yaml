# Read by dist.sh, from the root of the checkout.
name: ikada
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The Ikada maintainers
homepage: https://github.com/ikada-io/ikada
license: Apache-2.0
description: Kafka-compatible broker in one binary
contents:
  - {src: "${BINARY}", dst: /usr/bin/ikada, expand: true, file_info: {mode: 0755}}
  - {src: deploy/package/ikada.service, dst: /usr/lib/systemd/system/ikada.service, file_info: {mode: 0644}}
  - {dst: /etc/ikada, type: dir, file_info: {mode: 0750, group: ikada}}
  - {src: deploy/package/server.properties, dst: /etc/ikada/server.properties, type: config|noreplace, file_info: {mode: 0640, group: ikada}}
  - {src: LICENSE, dst: /usr/share/doc/ikada/copyright, file_info: {mode: 0644}}
scripts:
  preinstall: deploy/package/preinstall.sh
  postinstall: deploy/package/postinstall.sh
  preremove: deploy/package/preremove.sh
