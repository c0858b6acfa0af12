package version

// LevelLinks is the cluster level from which the metadata holds links and mirror topics, and from which a
// committed offset can be marked as copied by a link.
const LevelLinks int32 = 3
