package version

// LevelAudit is the cluster level from which the metadata holds audit events, and from which a request to the
// controller names the client that it is made for.
const LevelAudit int32 = 3
