// Package controller makes the cluster's decisions, on the node that leads the metadata log.
//
// A decision is a pure function that reads a draft of the Image and writes records to it. One
// writer runs the queued decisions in turn and proposes their records as one entry. To add a
// request type, write its decision, name it with define, and give Client a method that calls it.
// Any request may arrive twice, because a Client cannot always know what became of the first. A
// repeat does no harm, though one that finds nothing left to delete, cancel or elect says so.
package controller
