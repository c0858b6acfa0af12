package version

// LevelSyncByDefault is the cluster level from which flush.messages defaults to 1, and the offsets of
// groups are always synced.
const LevelSyncByDefault int32 = 3
