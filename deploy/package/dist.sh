#!/usr/bin/env bash
# Usage: dist.sh NFPM DIRECTORY [VERSION], from the root of the checkout.
set -euo pipefail
nfpm=$1 out=$2
# Without a tag, the commit's time keeps the packages in order.
version=${3:-$(git describe --tags --exact-match 2>/dev/null ||
  TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd.g%h)}

mkdir -p "$out"
rm -f "$out"/ikada[-_]* "$out/SHA256SUMS"
for os in linux darwin; do
  for arch in amd64 arm64; do
    binary=$out/ikada-$os-$arch
    CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$binary" \
      -ldflags "-s -w -X github.com/ikada-io/ikada/internal/version.release=$version" ./cmd/ikada
    [[ $os == linux ]] || continue
    for packager in deb rpm; do
      ARCH=$arch VERSION=$version BINARY=$binary "$nfpm" package -f deploy/package/nfpm.yaml -p $packager -t "$out"
    done
  done
done
cd "$out"
shasum -a 256 ikada[-_]* >SHA256SUMS
