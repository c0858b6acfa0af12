package version

// LevelAddedSettings is the cluster level from which groups have overrides, and from which topics and brokers
// may have those that a binary of an earlier level would not understand.
const LevelAddedSettings int32 = 3
