package version

// These group types write records to __consumer_offsets that an older binary cannot read, so they are
// served only from the given cluster level.
const (
	// LevelShareGroups adds share groups (KIP-932).
	LevelShareGroups int32 = 3
	// LevelStreamsGroups adds Streams groups (KIP-1071).
	LevelStreamsGroups int32 = 3
)
