// Package records has `ikada produce` and `ikada consume`, which share a JSON form of a record.
package records

const jsonForm = `JSON: one object per line, {topic, partition, offset, timestamp_ms, key, value,
headers}; headers is an array of {key, value}. A key or value is a string or null. One
that is not UTF-8 is in base64, and has key_encoding or value_encoding set to "base64"
beside it.`
