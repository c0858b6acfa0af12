#!/bin/bash
# Makes the files beside it with OpenSSL 3 and Java's keytool, as an operator would. Their keys protect nothing.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

ec=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
authority() { openssl req -x509 "${ec[@]}" -days 36500 -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}"; }
# issue NAME AUTHORITY USAGE KEY-OPTIONS...
issue() {
  openssl req -x509 -days 36500 -subj "/CN=$1" -CA "$2.pem" -CAkey "$2.key" -keyout "$1.key" -out "$1.pem" \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
    -addext "extendedKeyUsage=$3" "${@:4}"
}
# archive FILE NAME OPTIONS...
archive() { openssl pkcs12 -export -out "$1" -name "$2" -in "$2.pem" -inkey "$2.key" -passout pass:secret "${@:3}"; }
keytool() { command keytool -J-XX:TieredStopAtLevel=1 "$@" -noprompt; }
# copy FROM TO OPTIONS...
copy() { keytool -importkeystore -srckeystore "$1" -srcstorepass secret -destkeystore "$2" -deststorepass secret "${@:3}"; }
# trust FILE NAME OPTIONS...
trust() { keytool -importcert -keystore "$1" -storepass secret -alias "$2" -file "$2.pem" "${@:3}"; }
# encrypt FILE NAME OPTIONS...
encrypt() {
  { openssl pkcs8 -topk8 -in "$2.key" -passout pass:secret -provider legacy -provider default "${@:3}"; cat "$2.pem"; } >"$1"
}

authority ca
authority other
authority negative -set_serial -5
issue both ca serverAuth,clientAuth "${ec[@]}"
issue client ca clientAuth -newkey ed25519 -nodes
issue server ca serverAuth -newkey rsa:2048 -nodes
issue old negative serverAuth,clientAuth "${ec[@]}"
issue short ca serverAuth -newkey rsa:512 -nodes
issue sha1 ca clientAuth "${ec[@]}" -sha1
openssl dsaparam -out dsa.parameters 1024
issue dsa ca serverAuth -newkey dsa:dsa.parameters -nodes
for name in both client server dsa; do archive "$name.chain" "$name" -certfile ca.pem; done
archive old.chain old -certfile negative.pem

copy both.chain keys.jks -deststoretype JKS -srcalias both -destkeypass key-secret
trust trust.jks ca -storetype JKS
trust trust.jks negative
copy both.chain latin1.jks -deststoretype JKS
LC_ALL=C.UTF-8 keytool -storepasswd -keystore latin1.jks -storepass secret -new gehéim
copy both.chain keys.jceks -deststoretype JCEKS
copy dsa.chain dsa.jks -deststoretype JKS
for type in jks p12; do
  format=(-deststoretype "${type/p12/PKCS12}")
  copy both.chain "combined.$type" "${format[@]}"
  cp "combined.$type" "chain-untrusted.$type"
  trust "combined.$type" ca
  trust "chain-untrusted.$type" other
  copy client.chain "two-keys.$type" "${format[@]}"
  copy server.chain "two-keys.$type"
  trust "two-keys.$type" ca
done
copy combined.p12 java8.p12 -deststoretype PKCS12 -J-Dkeystore.pkcs12.legacy
copy old.chain negative.p12 -deststoretype PKCS12
trust negative.p12 negative
cp both.key again.key
openssl req -x509 -days 36500 -subj /CN=again -CA other.pem -CAkey other.key -key again.key -out again.pem
archive again.chain again -certfile other.pem
copy both.chain same-key.p12 -deststoretype PKCS12
copy again.chain same-key.p12
trust same-key.p12 negative
archive added-authority.p12 both
trust added-authority.p12 ca
cp added-authority.p12 added-authorities.p12
trust added-authorities.p12 other
cat ca.pem other.pem >bundle
archive openssl.p12 both -certfile bundle
archive sha384.p12 both -macalg sha384
openssl pkcs12 -export -nokeys -in ca.pem -out unmarked.p12 -passout pass:secret

encrypt 3des.pem both -v1 PBE-SHA1-3DES
encrypt rc2.pem both -v1 PBE-SHA1-RC2-128
encrypt sha512.pem both -v2 aes-128-cbc -v2prf hmacWithSHA512
encrypt pbes2-3des.pem both -v2 des3
encrypt scrypt.pem both -scrypt -scrypt_N 16
encrypt camellia.pem both -v2 camellia-128-cbc
encrypt md5-des.pem both -v1 PBE-MD5-DES
encrypt dsa-encrypted.pem dsa
{ openssl ec -in both.key -aes128 -passout pass:secret; cat both.pem; } >traditional.pem
cat ca.pem negative.pem other.pem >bundle.pem
for name in short dsa sha1; do cat "$name.key" >>"$name.pem"; done
cat old.key negative.pem >>old.pem
rm again.pem both.pem client.pem server.pem negative.pem other.pem
cp ./*.jks ./*.jceks ./*.p12 ./*.pem "$out"
