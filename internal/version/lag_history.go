package version

// LevelLagHistory is the cluster level from which coordinators ask leaders for their offsets, to sample the lag of groups.
const LevelLagHistory int32 = 3
