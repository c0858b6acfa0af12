// Package cluster has the operations on the cluster as a whole and on its brokers: their state, health and
// traffic, elections, reassignments, and retiring a broker. The JSON names of its results are promises to scripts.
package cluster
