package metadata

import "slices"

// Impairment says how far a replica's disk keeps it from taking writes. A higher value is worse.
type Impairment uint8

const (
	// Unimpaired replicas are on disks that work.
	Unimpaired Impairment = 0
	// DiskSlow replicas take writes late, or not until their disk stops hanging.
	DiskSlow Impairment = 1
	// DiskFull replicas take only transaction markers and the records of internal topics.
	DiskFull Impairment = 2
)

// LogDirState returns the state of the directory that holds such a replica.
func (i Impairment) LogDirState() LogDirState {
	return [...]LogDirState{Unimpaired: LogDirOnline, DiskSlow: LogDirSlow, DiskFull: LogDirFull}[i]
}

// ImpairedReplica is a replica whose log directory is full or slow. Unlike an offline replica it can be
// read, so it leads and stays in the ISR for as long as no better replica can take its place.
type ImpairedReplica struct {
	Broker     int32      `cbor:"1,keyasint"`
	Impairment Impairment `cbor:"2,keyasint"`
}

// ImpairmentOf returns the impairment of a broker's replica.
func (p *Partition) ImpairmentOf(broker int32) Impairment {
	for _, replica := range p.ImpairedReplicas {
		if replica.Broker == broker {
			return replica.Impairment
		}
	}
	return Unimpaired
}

// DiskAllowsJoining reports whether a replica that has caught up may join the ISR, as far as its disk is
// concerned. An impaired one would hold up the writes, so it may only if the ISR cannot meet its minimum
// without it or a worse one.
func (p *Partition) DiskAllowsJoining(broker int32) bool {
	impairment, noWorse := p.ImpairmentOf(broker), int32(0)
	if impairment == Unimpaired {
		return true
	}
	for _, member := range p.ISR {
		if p.ImpairmentOf(member) <= impairment {
			noWorse++
		}
	}
	return noWorse < p.MinISR
}

// HasImpairedLogDir reports whether one of the broker's log directories is full or slow.
func (b *Broker) HasImpairedLogDir() bool {
	return slices.ContainsFunc(b.LogDirs, func(dir LogDir) bool { return dir.State == LogDirFull || dir.State == LogDirSlow })
}
