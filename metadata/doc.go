// Package metadata is the cluster's state, as an immutable Image, and the Records that change
// it. It does no I/O and reads no clock.
//
// Values reached through an Image, with their slices and maps, are shared between readers and
// must not be modified: copy, change the copy, and put it in a Record.
package metadata
