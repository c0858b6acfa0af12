// Package storage keeps a broker's partitions on disk, each as a segmented log in Kafka's
// directory layout and file formats. It rolls, indexes, flushes, recovers, expires, compacts and
// checksums them, and tracks their leader epochs and idempotent producers.
//
// Everything is safe for concurrent use. Timestamps are Unix milliseconds.
package storage
