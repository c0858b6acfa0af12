package machine

// The states of groups, as clients see them.
const (
	// These apply to every group type.
	stateEmpty  = "Empty"
	stateStable = "Stable"
	stateDead   = "Dead"
	// A classic group collects its members' JoinGroup requests, and then waits for the leader's
	// assignment.
	statePreparing  = "PreparingRebalance"
	stateCompleting = "CompletingRebalance"
	// A consumer or Streams group computes a target assignment, and then waits for its members to reach it.
	stateAssigning   = "Assigning"
	stateReconciling = "Reconciling"
)

// stateNotReady is the state of a Streams group whose topics are missing or wrongly partitioned.
const stateNotReady = "NotReady"
